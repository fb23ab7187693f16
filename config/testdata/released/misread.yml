defaults: {timeout: 0}
commands:
  "db/*": {attempts: 2}
  db/users: {}
