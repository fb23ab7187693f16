# Example alerts. Adjust the thresholds, and test changes with: promtool test rules alerts_test.yml
groups:
  - name: seawall
    rules:
      # An outage goes back and forth between open and half-open, so this adds the two up.
      - alert: SeawallCircuitOpen
        expr: sum without (state) (seawall_breaker_state{state=~"open|half_open"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.command }}: the circuit has been open for over a minute"

      # A counter also sees the outages that begin and end between two scrapes.
      - alert: SeawallCircuitFlapping
        expr: sum without (to) (increase(seawall_breaker_transitions_total{to="closed"}[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: the circuit keeps opening and closing"

      - alert: SeawallCircuitOverruled
        expr: seawall_breaker_state{state=~"forced_open|forced_closed"} == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: the circuit has been {{ $labels.state }} for over an hour"

      - alert: SeawallErrorsHigh
        expr: >
          sum without (outcome) (rate(seawall_command_calls_total{outcome=~"failure|timeout|rejected"}[5m]))
          / sum without (outcome) (rate(seawall_command_calls_total{outcome=~"success|failure|timeout|rejected"}[5m]))
          > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: {{ $value | humanizePercentage }} of calls are errors"

      - alert: SeawallBulkheadFull
        expr: sum without (outcome) (rate(seawall_command_calls_total{outcome="rejected"}[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: a full bulkhead is rejecting calls"

      - alert: SeawallFallbacksFailing
        expr: sum without (result) (rate(seawall_command_fallbacks_total{result=~"failure|rejected"}[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.command }}: fallbacks are failing, so callers get errors"

      - alert: SeawallConfigRefused
        expr: seawall_config_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its config, and runs on the last good settings"
