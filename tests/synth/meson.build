test(
  'convert',
  python,
  args: files('test_convert.py'),
  env: python_tests_env,
  depends: [synth, tutti_perf],
  suite: ['synth', 'slow'],
  timeout: 600,
)
test(
  'folder',
  python,
  args: files('test_folder.py'),
  env: python_tests_env,
  depends: [synth, tutti_perf, shared_module('stop-at-rename', 'stop_at_rename.c')],
  suite: ['synth', 'thorough'],
  timeout: 600,
)
speeds = {
  'browser': 'slow',
  'build': 'thorough',
  'certificates': 'thorough',
  'compare': 'thorough',
  'explain': 'slow',
  'goals': 'slow',
  'groups': 'thorough',
  'invariant': 'thorough',
  'nccl-column': 'slow',
  'properties': 'slow',
  'show': 'thorough',
  'solve': 'thorough',
}
foreach name : ['aggregators', 'allreduce_gaps', 'build', 'explain', 'groups', 'invariant', 'properties', 'scope', 'goals', 'workload']
  test(
    name,
    python,
    args: files('test_' + name + '.py'),
    env: python_tests_env,
    depends: synth,
    suite: ['synth'] + speeds.get(name, []),
    timeout: 600,
  )
endforeach

foreach name, suite : {'Small': 'synth', 'Large': ['synth', 'slow']}
  test(
    'roots-' + name.to_lower(),
    python,
    args: [files('test_roots.py'), name],
    env: python_tests_env,
    depends: [synth, tutti_perf],
    suite: suite,
    timeout: 600,
  )
endforeach

foreach name, suite : {
  'traffic': 'synth',
  'matrix': 'synth',
  'scale': ['synth', 'slow'],
  'traffic_properties': ['synth', 'slow'],
}
  test(
    'synth-' + name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: python_tests_env,
    depends: synth,
    suite: suite,
    timeout: 600,
  )
endforeach

split_job = executable('split-job', 'split_job.c', dependencies: runtime)
foreach name, suite : {'Small': 'synth', 'DeadNic': ['synth', 'slow']}
  test(
    'teams-' + name.to_lower(),
    python,
    args: [files('test_teams.py'), name],
    env: python_tests_env,
    depends: [synth, split_job],
    suite: suite,
    timeout: 600,
  )
endforeach

test(
  'synth-models',
  python,
  args: files('test_models.py'),
  env: python_tests_env,
  depends: synth,
  suite: ['synth', 'slow'],
  timeout: 600,
)

foreach name : ['certificates', 'explain_reading', 'pareto', 'solve']
  test(
    'synth-' + name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: python_tests_env,
    depends: [synth, tutti_perf],
    suite: ['synth'] + speeds.get(name, []),
    timeout: 600,
  )
endforeach

foreach name, arguments : {
  'cli': files('test_cli.py'),
  'verify': files('test_verify.py'),
  'compare': files('test_compare.py'),
  'nccl-column': files('test_nccl.py'),
  'show': [files('test_show.py'), 'Files'],
  'browser': [files('test_show.py'), 'Browser'],
}
  test(
    name,
    python,
    args: arguments,
    env: python_tests_env,
    depends: synth,
    suite: ['synth'] + speeds.get(name, []),
    timeout: 300,
  )
endforeach

test(
  'readers',
  executable(
    'test-readers',
    'test_readers.c',
    dependencies: [synth_parts, fixtures, failing_allocations],
  ),
  args: meson.project_source_root() / 'tests/fuzz/cases',
  suite: 'synth',
  timeout: 300,
)

test(
  'report',
  executable('test-report', 'test_report.c', dependencies: [synth_parts, fixtures]),
  suite: 'synth',
)
