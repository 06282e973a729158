runtime_sources += files(
  'binding.c',
  'driver.c',
  'executor.c',
  'geometry.c',
  'gpu.c',
  'launch.c',
  'links.c',
  'lockstep.c',
  'module.c',
  'order.c',
  'peers.c',
  'proxy.c',
  'shared.c',
  'tenants.c',
  'watchdog.c',
)

# nvcc only makes the kernels' image, which the library embeds and hands to the driver.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
embed_kernels = find_program('embed-kernels')
kernel_fatbin = []
if nvcc.found()
  # The kernels just fit their registers under this release; under another a spill only costs time.
  spill_warnings = []
  if run_command(nvcc, '--version', check: true).stdout().contains('release 13.0')
    spill_warnings = '-Xptxas=--warn-on-spills,--warn-on-local-memory-usage'
  endif
  nvcc_command = [
    nvcc,
    '-I' + meson.project_source_root(),
    '-gencode=arch=compute_80,code=[sm_80,sm_90,compute_80]',
    # Reductions must give the same bits as on the host.
    '--fmad=false',
    spill_warnings,
    get_option('werror') ? ['--Werror=all-warnings'] : [],
    ['@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@'],
  ]
  kernel_fatbin = custom_target(
    input: 'kernel/kernels.cu',
    output: 'kernels.fatbin',
    depfile: 'kernels.d',
    command: [nvcc_command, '-fatbin'],
  )
endif
runtime_sources += custom_target(
  output: 'kernel_image.c',
  command: [embed_kernels, 'tutti_kernel_image', kernel_fatbin],
  capture: true,
)
