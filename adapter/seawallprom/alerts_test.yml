rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: an outage fires through its probes, and a blip does not
    interval: 30s
    input_series:
      - { series: 'seawall_breaker_state{command="pay",state="open"}', values: 0 1 0 1 1 0 }
      - { series: 'seawall_breaker_state{command="pay",state="half_open"}', values: 0 0 1 0 0 0 }
      - { series: 'seawall_breaker_state{command="users",state="open"}', values: 0 0 1 1 0 0 }
    alert_rule_test:
      - eval_time: 90s
        alertname: SeawallCircuitOpen
        exp_alerts:
          - exp_labels: { command: pay, severity: critical }
            exp_annotations: { summary: "pay: the circuit has been open for over a minute" }
      - { eval_time: 150s, alertname: SeawallCircuitOpen, exp_alerts: [] }

  - name: many short outages are flapping, and one long one is not
    interval: 1m
    input_series:
      - { series: 'seawall_breaker_transitions_total{command="pay",to="closed"}', values: 0+1x15 }
      - { series: 'seawall_breaker_transitions_total{command="users",to="open"}', values: 0+12x15 }
      - { series: 'seawall_breaker_transitions_total{command="users",to="closed"}', values: 0x13 1 1 }
    alert_rule_test:
      - eval_time: 15m
        alertname: SeawallCircuitFlapping
        exp_alerts:
          - exp_labels: { command: pay, severity: warning }
            exp_annotations: { summary: "pay: the circuit keeps opening and closing" }

  - name: an override that was never lifted
    interval: 1m
    input_series:
      - { series: 'seawall_breaker_state{command="pay",state="forced_open"}', values: 1x70 }
    alert_rule_test:
      - { eval_time: 50m, alertname: SeawallCircuitOverruled, exp_alerts: [] }
      - eval_time: 65m
        alertname: SeawallCircuitOverruled
        exp_alerts:
          - exp_labels: { command: pay, state: forced_open, severity: warning }
            exp_annotations: { summary: "pay: the circuit has been forced_open for over an hour" }

  - name: rejections are errors, and bad requests and idleness are not
    interval: 30s
    input_series:
      - { series: 'seawall_command_calls_total{command="pay",outcome="success"}', values: 0+75x30 }
      - { series: 'seawall_command_calls_total{command="pay",outcome="rejected"}', values: 0+25x30 }
      - { series: 'seawall_command_calls_total{command="users",outcome="success"}', values: 0+95x30 }
      - { series: 'seawall_command_calls_total{command="users",outcome="failure"}', values: 0+5x30 }
      - { series: 'seawall_command_calls_total{command="users",outcome="bad_request"}', values: 0+500x30 }
      - { series: 'seawall_command_calls_total{command="idle",outcome="failure"}', values: 7x30 }
    alert_rule_test:
      - eval_time: 12m
        alertname: SeawallErrorsHigh
        exp_alerts:
          - exp_labels: { command: pay, severity: warning }
            exp_annotations: { summary: "pay: 25% of calls are errors" }
      - eval_time: 12m
        alertname: SeawallBulkheadFull
        exp_alerts:
          - exp_labels: { command: pay, severity: warning }
            exp_annotations: { summary: "pay: a full bulkhead is rejecting calls" }

  - name: a fallback that fails fires, and a call that has none does not
    interval: 30s
    input_series:
      - { series: 'seawall_command_fallbacks_total{command="pay",result="failure"}', values: 0+1x20 }
      - { series: 'seawall_command_fallbacks_total{command="users",result="missing"}', values: 0+1x20 }
    alert_rule_test:
      - eval_time: 8m
        alertname: SeawallFallbacksFailing
        exp_alerts:
          - exp_labels: { command: pay, severity: critical }
            exp_annotations: { summary: "pay: fallbacks are failing, so callers get errors" }

  - name: a refused config fires until it is mended
    interval: 1m
    input_series:
      - { series: 'seawall_config_last_reload_successful{instance="a"}', values: 1 0x7 1 }
    alert_rule_test:
      - eval_time: 7m
        alertname: SeawallConfigRefused
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "a refused its config, and runs on the last good settings" }
      - { eval_time: 9m, alertname: SeawallConfigRefused, exp_alerts: [] }
