foreach name : ['agreement', 'certificates', 'instances', 'oracle', 'race']
  test(
    'exact-' + name,
    executable('test_' + name, 'test_@0@.c'.format(name), 'machines.c', dependencies: [encoders, fixtures]),
    suite: name in ['agreement', 'instances', 'oracle'] ? 'thorough' : [],
    timeout: 300,
  )
endforeach
