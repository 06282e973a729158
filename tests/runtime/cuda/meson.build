subdir('emulator')

# The same programs run on a real GPU in tools/check-gpu.
gpu_tests = declare_dependency(
  link_with: static_library('gpu-tests', 'device.c', dependencies: conformance),
  dependencies: conformance,
)
emulated_gpu = {'LD_LIBRARY_PATH': emulated_driver_dir, 'EMULATED_MULTIPROCESSORS': '16'}

test_cuda_conformance = executable('test-cuda-conformance', 'test_conformance.c', dependencies: gpu_tests)
# The kernels are the same on every platform, so the later ones take only the cases that differ.
foreach name, run : {
  'threads': ['threads', '*'],
  'ipc': ['processes', '*_in_every_protocol'],
  'ipc-transfers': ['processes', '*sends*'],
  'pinned': ['pinned-processes', '*untidy*'],
  'pinned-transfers': ['pinned-processes', '*sends*'],
  'tcp': ['tcp', '*any_number*'],
  'tcp-transfers': ['tcp', '*sends*'],
}
  test('cuda-' + name, test_cuda_conformance, args: run[0], env: emulated_gpu + {'CONFORMANCE_FILTER': run[1]},
       depends: emulated_driver, suite: name == 'threads' ? ['cuda', 'thorough'] : 'cuda', timeout: 600)
endforeach

test_cuda_executor = executable(
  'test-cuda-executor',
  files(
    'failures.c',
    'self_check.c',
    'fusion.c',
    'helpers.c',
    'lockstep.c',
    'ordering.c',
    'posting.c',
    'resources.c',
    'sharing.c',
    'synthesis.c',
    'test_executor.c',
    'values.c',
  ),
  dependencies: gpu_tests,
)
test('cuda-executor', test_cuda_executor, env: emulated_gpu, depends: emulated_driver,
     suite: ['cuda', 'thorough'], timeout: 600)
test('cuda-races', test_cuda_executor, args: '*back_to_back', env: emulated_gpu, depends: emulated_driver,
     suite: ['cuda', 'tsan'], timeout: 600)
foreach name, filter : {'posting': '*spare_warp*', 'fusion': '*fused_calls*', 'communicator': '*communicator*'}
  test('cuda-' + name + '-races', test_cuda_executor, args: filter, env: emulated_gpu, depends: emulated_driver,
       suite: ['cuda', 'tsan'], timeout: 600)
endforeach
test('cuda-real-width', test_cuda_executor, args: '*every_kernel*', env: emulated_gpu + {'EMULATED_REAL_WIDTH': '1'},
     depends: emulated_driver, suite: ['cuda', 'slow'], timeout: 600)

test(
  'cuda-tools',
  python,
  args: files('test_tools.py'),
  env: python_tests_env,
  depends: [emulated_driver, test_cuda_executor, tutti_bench_gpu, tutti_perf, libtutti_nccl],
  suite: ['cuda', 'slow'],
  timeout: 600,
)
test('cuda-check-gpu', python, args: files('test_check_gpu.py'), env: python_tests_env,
     depends: [emulated_driver, test_cuda_executor, compare_wiring], suite: ['cuda', 'slow'], timeout: 600)

# These need CUDA's headers to build, and tools/check-gpu runs the two programs.
if nvcc.found()
  custom_target(
    input: 'test_declarations.cu',
    output: 'declarations.o',
    depfile: 'declarations.d',
    command: [nvcc_command, '-c'],
    build_by_default: true,
  )
  foreach name, source : {'test-cuda-buffers': 'test_buffers.cu', 'cuda-example': '../../../docs/allreduce.cu'}
    custom_target(
      input: source,
      output: name,
      depfile: name + '.d',
      command: [
        nvcc_command,
        '-I' + meson.project_source_root() / 'runtime',
        ['-L' + meson.project_build_root() / 'runtime', '-ltutti', '-lcuda'],
        '-Xlinker=-rpath,$ORIGIN/../../../runtime',
      ],
      depends: libtutti,
      build_by_default: true,
    )
  endforeach
endif
