foreach name : ['shapes', 'machines', 'pastes', 'amd', 'dumps', 'nccl_log', 'models', 'keys', 'roles', 'clusters', 'corpus']
  test(
    'topologies-' + name,
    python,
    args: files('test_' + name + '.py'),
    env: python_tests_env,
    depends: [synth, tutti_perf],
    timeout: 600,
  )
endforeach

subdir('discover')
