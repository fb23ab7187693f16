commands:
  default: {timeout: 50us, max_concurrent: 0}
  "GET /files/*": {group: "${SEAWALL_UNSET}", collapser: "${open", timeout: 1ns}
routes:
  - name: ${SEAWALL_UNSET}
    host: Shop.example.com:8443
    upstream: https://127.0.0.1:9001/${SEAWALL_UNSET}
    fallback:
      status: 503
      headers: {x-template: "${SEAWALL_UNSET}"}
      body: "Hello, ${name:guest}. Home is ${HOME}."
