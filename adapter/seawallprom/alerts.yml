# Example alerts. Adjust the thresholds, and test changes with: promtool test rules alerts_test.yml
#
# They follow the calls that callers lose, with the dashboard's thresholds: half of them lost is
# critical, as is an open circuit that refuses any, and a tenth is a warning.
groups:
  - name: seawall
    rules:
      # Calls a second as callers see them, so a retry or a hedge adds none. Attempts stand in for
      # them on an instance that runs an older Seawall.
      - record: seawall:offered:rate2m
        expr: >
          rate(seawall_command_offered_calls_total[2m])
          or sum without (outcome) (rate(seawall_command_calls_total[2m]))

      # Those that got no answer from the dependency: they failed, timed out, or were refused, shed or
      # canceled. Replicas are left out, since their service's own series tell whether callers suffer.
      - record: seawall:lost:rate2m
        expr: >
          clamp_min(seawall:offered:rate2m - (
            sum without (outcome) (rate(seawall_command_calls_total{outcome=~"success|bad_request"}[2m]))
            or 0 * seawall:offered:rate2m
          ), 0)
          unless ignoring (service) seawall_replica_info

      # An outage goes back and forth between open and half-open, so this adds the two up.
      - record: seawall:open
        expr: sum without (state) (seawall_breaker_state{state=~"open|half_open"}) > 0

      # A circuit stays open until a call comes, so being open is no alarm by itself.
      - alert: SeawallCircuitOpen
        expr: seawall:open and seawall:lost:rate2m > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.command }}: the circuit has been open for over a minute"

      # The counters also see calls that are too rare to be in the dashboard's window at every scrape.
      - alert: SeawallCallsLost
        expr: >
          (
            (seawall:lost:rate2m / seawall:offered:rate2m >= 0.5 and seawall:lost:rate2m * 120 >= 3)
            or sum without (level) (seawall_command_condition{level="down"}) > 0
          ) unless seawall:open
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.command }}: most callers have had no answer for over a minute"

      - alert: SeawallErrorsHigh
        expr: seawall:lost:rate2m / seawall:offered:rate2m >= 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: {{ $value | humanizePercentage }} of calls are lost"

      # Neither side can count more recoveries than there were, as increase() would. The first sees
      # several between two scrapes, and the second sees past a restart.
      - alert: SeawallCircuitFlapping
        expr: >
          sum without (to) (
            seawall_breaker_transitions_total{to="closed"} - min_over_time(seawall_breaker_transitions_total{to="closed"}[15m]) > 3
            or changes(seawall_breaker_transitions_total{to="closed"}[15m]) - resets(seawall_breaker_transitions_total{to="closed"}[15m]) > 3
          )
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: the circuit keeps opening and closing"

      - alert: SeawallCircuitOverruled
        expr: seawall_breaker_state{state=~"forced_open|forced_closed"} == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: the circuit has been {{ $labels.state }} for over an hour"

      - alert: SeawallReplicaOut
        expr: seawall_replica_info and ignoring (service) (seawall:open and seawall:offered:rate2m > 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: this replica of {{ $labels.service }} has been out of use for 5 minutes"

      - alert: SeawallBulkheadFull
        expr: >
          sum without (outcome) (rate(seawall_command_calls_total{outcome="rejected"}[2m])) > 0
          unless sum without (outcome) (rate(seawall_command_calls_total{outcome="rejected"}[2m]))
            <= 1.001 * rate(seawall_command_limited_calls_total[2m])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: a full bulkhead is rejecting calls"

      - alert: SeawallLocalTrouble
        expr: rate(seawall_command_local_errors_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: calls fail because our own process is short of descriptors, ports or time"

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

      # A host that has died takes its failing calls out of the fleet's sums, which is no recovery.
      - alert: SeawallTargetDown
        expr: seawall_fleet_target_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.target }} is not reporting, so the fleet's figures leave it out"
