routes:
  - name: users
    prefix: /users
    upstream: http://127.0.0.1:9001
    fallback:
      headers:
        Content-Type: application/json
      body: '{"name": "guest"}'
