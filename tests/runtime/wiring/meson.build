test('wiring-named', executable('test-wiring-named', 'test_named.c', dependencies: conformance), suite: ['runtime', 'tsan'])

wiring_member = executable('wiring-member', 'member.c', dependencies: runtime)
foreach name, suites : {'probes': ['network'], 'gpus': ['cuda', 'slow']}
  test(
    'wiring-' + name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: python_tests_env,
    depends: [wiring_member, tutti_perf, synth, emulated_driver, stand_in_nvml],
    suite: suites,
    timeout: 600,
  )
endforeach
