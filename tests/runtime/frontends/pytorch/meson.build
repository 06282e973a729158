pytorch_needs = []
# Python cannot load a library that needs a sanitizer's runtime.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# tools/setup installs CUDA's headers with PyTorch. Without them the tests report a skip.
pytorch_needs += [emulated_driver, libnccl_link, stand_in_nvml, synth] + package_files
cuda_headers = meson.project_source_root() / '.cache/pytorch/headers/nvidia/cu13/include'
if import('fs').is_dir(cuda_headers)
  pytorch_needs += shared_library(
    'stand-in-runtime',
    files('devices.c', 'graphs.c', 'kernels.c', 'memory.c', 'streams.c'),
    c_args: ['-isystem', cuda_headers, '-Wno-unused-parameter'],
    include_directories: root_include,
    link_with: emulated_driver,
  )
  pytorch_needs += shared_library('advanced-clock', 'clock.c')
endif

foreach release : ['current', 'older']
  test(
    'pytorch-' + release,
    python,
    args: [files('run'), release, '-m', 'unittest', 'discover', '-v', meson.current_source_dir()],
    env: python_tests_env,
    depends: pytorch_needs,
    suite: ['pytorch', 'slow'],
    timeout: 1200,
  )
endforeach
