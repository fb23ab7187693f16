rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: an outage fires through its probes, and a blip does not
    interval: 30s
    input_series:
      - { series: 'seawall_breaker_state{command="pay",state="open"}', values: 0 1 0 1 1 0 }
      - { series: 'seawall_breaker_state{command="pay",state="half_open"}', values: 0 0 1 0 0 0 }
      - { series: 'seawall_command_calls_total{command="pay",outcome="short_circuited"}', values: 0+9x5 }
      - { series: 'seawall_breaker_state{command="users",state="open"}', values: 0 0 1 1 0 0 }
      - { series: 'seawall_command_calls_total{command="users",outcome="short_circuited"}', values: 0 0 9 18 18 18 }
      - { series: 'seawall_command_offered_calls_total{command="pay"}', values: 0+9x5 }
      - { series: 'seawall_command_offered_calls_total{command="users"}', values: 0 0 9 18 18 18 }
    alert_rule_test:
      - eval_time: 90s
        alertname: SeawallCircuitOpen
        exp_alerts:
          - exp_labels: { command: pay, severity: critical }
            exp_annotations: { summary: "pay: the circuit has been open for over a minute" }
      - { eval_time: 150s, alertname: SeawallCircuitOpen, exp_alerts: [] }

  - name: a circuit that nobody calls any more stops firing
    interval: 1m
    input_series:
      - { series: 'seawall_breaker_state{command="pay",state="open"}', values: 0 1x30 }
      - { series: 'seawall_command_calls_total{command="pay",outcome="failure"}', values: 0 20x30 }
      - { series: 'seawall_command_offered_calls_total{command="pay"}', values: 0 20x30 }
      - { series: 'seawall_command_condition{command="pay",level="down"}', values: 0 1 0x29 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 5m, exp_samples: [] }
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }

  - name: canceled and shed calls are lost, and calls that a retry or a hedge saved are not
    interval: 30s
    input_series:
      - { series: 'seawall_command_offered_calls_total{command="hung"}', values: 0+100x20 }
      - { series: 'seawall_command_calls_total{command="hung",outcome="canceled"}', values: 0+100x20 }
      - { series: 'seawall_command_offered_calls_total{command="shed"}', values: 0+100x20 }
      - { series: 'seawall_command_calls_total{command="shed",outcome="success"}', values: 0+43x20 }
      - { series: 'seawall_command_calls_total{command="shed",outcome="short_circuited"}', values: 0+57x20 }
      - { series: 'seawall_command_offered_calls_total{command="saved"}', values: 0+100x20 }
      - { series: 'seawall_command_calls_total{command="saved",outcome="success"}', values: 0+100x20 }
      - { series: 'seawall_command_calls_total{command="saved",outcome="failure"}', values: 0+90x20 }
      - { series: 'seawall_command_calls_total{command="saved",outcome="canceled"}', values: 0+90x20 }
      - { series: 'seawall_command_calls_total{command="once",outcome="failure"}', values: 0x14 1x5 }
      - { series: 'seawall_command_condition{command="red",level="down"}', values: 1x20 }
      - { series: 'seawall_command_offered_calls_total{command="once"}', values: 0x14 1x5 }
      - { series: 'seawall_command_offered_calls_total{command="red"}', values: 0x20 }
    alert_rule_test:
      - eval_time: 9m
        alertname: SeawallCallsLost
        exp_alerts:
          - exp_labels: { command: hung, severity: critical }
            exp_annotations: { summary: "hung: most callers have had no answer for over a minute" }
          - exp_labels: { command: red, severity: critical }
            exp_annotations: { summary: "red: most callers have had no answer for over a minute" }
          - exp_labels: { command: shed, severity: critical }
            exp_annotations: { summary: "shed: most callers have had no answer for over a minute" }

  - name: a bad replica under a healthy service is only a warning
    interval: 30s
    input_series:
      - { series: 'seawall_replica_info{command="pay@a",replica_of="pay"}', values: 1x20 }
      - { series: 'seawall_breaker_state{command="pay@a",state="open"}', values: 1x20 }
      - { series: 'seawall_command_calls_total{command="pay@a",outcome="failure"}', values: 0+6x20 }
      - { series: 'seawall_command_calls_total{command="pay",outcome="success"}', values: 0+600x20 }
      - { series: 'seawall_command_offered_calls_total{command="pay@a"}', values: 0+6x20 }
      - { series: 'seawall_command_offered_calls_total{command="pay"}', values: 0+600x20 }
    promql_expr_test:
      - expr: count by (alertname, command, severity) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: [{ labels: '{alertname="SeawallReplicaOut",command="pay@a",severity="warning"}', value: 1 }]

  - name: a drill marks its alerts, even one that no scrape saw running, and flapping stays marked after it
    interval: 30s
    input_series:
      - { series: 'seawall_command_offered_calls_total{command="pay"}', values: 0 0 50x28 }
      - { series: 'seawall_command_drill_calls_total{command="pay"}', values: 0 0 50x28 }
      - { series: 'seawall_command_drill{command="pay"}', values: 0x30 }
      - { series: 'seawall_breaker_transitions_total{command="pay",to="closed"}', values: 0 0 4x28 }
    alert_rule_test:
      - eval_time: 2m
        alertname: SeawallCallsLost
        exp_alerts:
          - exp_labels: { command: pay, drill: "true", severity: critical }
            exp_annotations: { summary: "pay (drill): most callers have had no answer for over a minute" }
      - eval_time: 14m
        alertname: SeawallCircuitFlapping
        exp_alerts:
          - exp_labels: { command: pay, drill: "true", severity: warning }
            exp_annotations: { summary: "pay (drill): the circuit keeps opening and closing" }

  - name: three recoveries are not flapping, and four are, even across a restart
    interval: 1m
    input_series:
      - { series: 'seawall_breaker_transitions_total{command="three",to="closed"}', values: 7x5 8 9 10x8 }
      - { series: 'seawall_breaker_transitions_total{command="young",to="closed"}', values: _x11 0 1 2 3 3 }
      - { series: 'seawall_breaker_transitions_total{command="reset",to="closed"}', values: 7x5 8 9 0 1x7 }
      - { series: 'seawall_breaker_transitions_total{command="burst",to="closed"}', values: 7x5 11x10 }
      - { series: 'seawall_breaker_transitions_total{command="four",to="closed"}', values: 7x5 8 9 0 1 2x6 }
    promql_expr_test:
      - expr: count by (command) (ALERTS)
        eval_time: 15m
        exp_samples: [{ labels: '{command="burst"}', value: 1 }, { labels: '{command="four"}', value: 1 }]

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

  - name: rejected calls are lost, and bad requests and idleness are not
    interval: 30s
    input_series:
      - { series: 'seawall_command_calls_total{command="pay",outcome="success"}', values: 0+75x30 }
      - { series: 'seawall_command_calls_total{command="pay",outcome="rejected"}', values: 0+25x30 }
      - { series: 'seawall_command_calls_total{command="users",outcome="success"}', values: 0+95x30 }
      - { series: 'seawall_command_calls_total{command="users",outcome="failure"}', values: 0+5x30 }
      - { series: 'seawall_command_calls_total{command="users",outcome="bad_request"}', values: 0+500x30 }
      - { series: 'seawall_command_calls_total{command="idle",outcome="failure"}', values: 7x30 }
      - { series: 'seawall_command_calls_total{command="mail",outcome="success"}', values: 0+95x30 }
      - { series: 'seawall_command_calls_total{command="mail",outcome="rejected"}', values: 0+5x30 }
      - { series: 'seawall_command_limited_calls_total{command="mail"}', values: 0+5x30 }
      - { series: 'seawall_command_limited_calls_total{command="pay"}', values: 0x30 }
      - { series: 'seawall_command_offered_calls_total{command="pay"}', values: 0+100x30 }
      - { series: 'seawall_command_offered_calls_total{command="users"}', values: 0+600x30 }
      - { series: 'seawall_command_offered_calls_total{command="idle"}', values: 7x30 }
      - { series: 'seawall_command_offered_calls_total{command="mail"}', values: 0+100x30 }
    alert_rule_test:
      - eval_time: 12m
        alertname: SeawallErrorsHigh
        exp_alerts:
          - exp_labels: { command: pay, severity: warning }
            exp_annotations: { summary: "pay: 25% of calls are lost" }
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
      - { series: 'seawall_command_offered_calls_total{command="pay"}', values: 0+1x20 }
      - { series: 'seawall_command_offered_calls_total{command="users"}', values: 0+1x20 }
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

  - name: our own trouble, and a host that has stopped reporting
    interval: 1m
    input_series:
      - { series: 'seawall_command_local_errors_total{command="pay"}', values: 0+1x10 }
      - { series: 'seawall_fleet_target_up{target="a"}', values: 1 0x9 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - { labels: '{alertname="SeawallLocalTrouble"}', value: 1 }
          - { labels: '{alertname="SeawallTargetDown"}', value: 1 }
