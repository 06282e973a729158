subdir('other')

# An installed NCCL is the judge of our declarations.
nccl_args = []
if nvcc.found()
  cuda_root = import('fs').parent(import('fs').parent(nvcc.full_path()))
  if cc.has_header_symbol('nccl.h', 'ncclAlltoAll', args: ['-isystem', cuda_root / 'include'])
    nccl_args = ['-DWITH_NCCL_H', '-isystem', cuda_root / 'include']
  endif
endif

test_nccl = executable(
  'test-nccl',
  files('calls.c', 'fixture.c', 'recent.c', 'test_nccl.c'),
  c_args: nccl_args,
  link_with: libtutti_nccl,
  dependencies: [runtime, fixtures],
)
test('nccl-host', test_nccl, env: {'CUDA_VISIBLE_DEVICES': ''},
     suite: 'cuda', timeout: 600)
test('nccl-emulated', test_nccl, env: emulated_gpu, depends: emulated_driver,
     suite: 'cuda', timeout: 600)

test_real_comm = executable(
  'test-real-comm',
  files('calls.c', 'fixture.c', 'test_real_comm.c'),
  link_with: libtutti_nccl,
  dependencies: [runtime, fixtures],
)
test('nccl-real-comm', python, args: files('test_real_comm.py'), env: python_tests_env,
     depends: [test_real_comm, other_nccl], suite: ['cuda', 'thorough'], timeout: 600)
test('nccl-rounding', executable('test-rounding', 'test_rounding.c', '../../../../runtime/frontends/nccl/rounding.c',
                                 dependencies: [runtime, fixtures]))

# Python cannot load a library that needs a sanitizer's runtime.
test('nccl-library', python, args: files('test_library.py'), env: python_tests_env,
     depends: [libnccl_link, other_nccl], suite: ['cuda', 'slow'], timeout: 600)
