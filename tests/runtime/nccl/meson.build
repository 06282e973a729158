other_nccl = shared_library('other-nccl', 'other_nccl.c', include_directories: root_include)

# An installed NCCL is the judge of our declarations and of our list of functions.
nccl_args = []
nccl_env = python_tests_env
if nvcc.found()
  cuda_root = import('fs').parent(import('fs').parent(nvcc.full_path()))
  if cc.has_header_symbol('nccl.h', 'ncclAlltoAll', args: ['-isystem', cuda_root / 'include'])
    nccl_args = ['-DWITH_NCCL_H', '-isystem', cuda_root / 'include']
  endif
  nccl_env.set('TEST_REAL_NCCL', cuda_root / 'lib' / 'libnccl.so.2')
endif

test_nccl = executable(
  'test-nccl',
  files('fixture.c', 'recent.c', 'test_nccl.c'),
  c_args: nccl_args,
  link_with: libtutti_nccl,
  dependencies: [runtime, fixtures],
)
test('nccl-host', test_nccl, args: other_nccl, env: {'CUDA_VISIBLE_DEVICES': ''},
     suite: 'cuda', timeout: 600)
test('nccl-emulated', test_nccl, args: other_nccl, env: emulated_gpu, depends: emulated_driver,
     suite: 'cuda', timeout: 600)
# Python cannot load a library that needs a sanitizer's runtime.
test('nccl-library', python, args: files('test_library.py'), env: nccl_env, depends: libtutti_nccl,
     suite: ['cuda', 'slow'], timeout: 600)
