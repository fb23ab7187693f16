version: 1
defaults:
  timeout: 2s
commands:
  search: {timeout: 300ms, attempts: 2}
routes:
  - name: search
    prefix: /search
    strip_prefix: true
    upstream: http://127.0.0.1:3001
    fallback:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"results": []}'
  - name: pay
    host: pay.example.com
    upstream: http://127.0.0.1:3002
