# Example alerts. Adjust the thresholds, and test changes with: promtool test rules alerts_test.yml
#
# They follow the calls that callers lose, with the dashboard's thresholds: half of them lost is
# critical, as is a circuit that is open for all calls and refuses any, and a tenth is a warning.
groups:
  - name: seawall
    rules:
      # Calls a second that got no answer from the dependency: they failed, timed out, broke, or were refused,
      # shed or canceled. A retry or a hedge adds none. Replicas are left out, since their service's own
      # series tell whether callers suffer.
      - record: seawall:lost:rate2m
        expr: >
          clamp_min(rate(seawall_command_offered_calls_total[2m]) - sum without (outcome) (
            rate(seawall_command_calls_total{outcome=~"success|bad_request"}[2m])
            or rate(seawall_command_late_answers_total[2m])
            or 0 * rate(seawall_command_offered_calls_total[2m])
          ), 0)
          unless on (command) seawall_replica_info

      # Calls a second to weigh those against. A stream has no outcome until it ends, so this adds the growth
      # in open streams. If most lost calls are broken streams, they are weighed against all that stay open.
      - record: seawall:offered:rate2m
        expr: >
          max without (measure) (
            rate(seawall_command_offered_calls_total[2m])
            or label_replace(
              rate(seawall_command_offered_calls_total[2m]) + delta(seawall_command_open_streams[2m]) / 120,
              "measure", "begun", "", "")
            or label_replace(
              seawall_command_open_streams / 120 and 2 * rate(seawall_command_broken_streams_total[2m]) > seawall:lost:rate2m,
              "measure", "open", "", "")
          )

      # An outage goes back and forth between open and half-open, so this adds the two up.
      - record: seawall:open
        expr: sum without (state) (seawall_breaker_state{state=~"open|half_open"}) > 0

      # Most callers get no answer. The counters see calls that are too rare to be in the dashboard's window
      # at every scrape, and the condition sees a hang, in which no call ends.
      - record: seawall:down
        expr: >
          (seawall:lost:rate2m / seawall:offered:rate2m >= 0.5 and seawall:lost:rate2m * 120 >= 3)
          or sum without (level) (seawall_command_condition{level="down"}) > 0

      # 1 for each command, with the label drill="true" if it has had a drill in the last two minutes.
      # The alerts that a drill can raise take their labels from it.
      - record: seawall:command
        expr: >
          label_replace(
            0 * (max_over_time(seawall_command_drill[2m]) > 0 or rate(seawall_command_drill_calls_total[2m]) > 0) + 1,
            "drill", "true", "", "")
          or ignoring (drill) (0 * seawall_command_offered_calls_total + 1)

      # A circuit stays open until a call comes, so being open is no alarm by itself.
      - alert: SeawallCircuitOpen
        expr: >
          seawall:command and ignoring (drill) (
            seawall:open and (seawall:lost:rate2m > 0 or seawall:down and seawall_command_in_flight > 0)
            unless (seawall_breaker_partly_open == 1 unless seawall:down)
          )
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.command }}{{ if $labels.drill }} (drill){{ end }}: the circuit has been open for over a minute"

      - alert: SeawallCircuitPartlyOpen
        expr: >
          seawall:command and ignoring (drill) (seawall_breaker_partly_open == 1 and seawall:lost:rate2m > 0 unless seawall:down)
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}{{ if $labels.drill }} (drill){{ end }}: some operations or tenants are cut off, and the rest is served"

      - alert: SeawallCallsLost
        expr: seawall:command and ignoring (drill) (seawall:down unless seawall:open)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.command }}{{ if $labels.drill }} (drill){{ end }}: most callers have had no answer for over a minute"

      - alert: SeawallErrorsHigh
        expr: (seawall:lost:rate2m / seawall:offered:rate2m >= 0.1) * ignoring (drill) group_right seawall:command
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}{{ if $labels.drill }} (drill){{ end }}: {{ $value | humanizePercentage }} of calls are lost"

      # A hang that is too small to put the command down: only a few calls wait, or others are answered.
      - alert: SeawallCallsStuck
        expr: >
          seawall:command and ignoring (drill) (seawall_command_stuck_calls > 0 unless seawall:down)
          unless on (command) seawall_replica_info
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}{{ if $labels.drill }} (drill){{ end }}: calls are waiting far longer than usual for an answer"

      # No call is lost, but this is what a lost grant, a dropped table or throttling with HTTP 400 looks like.
      - alert: SeawallBadRequests
        expr: >
          sum without (outcome) (rate(seawall_command_calls_total{outcome="bad_request"}[2m])) >= 0.9 * seawall:offered:rate2m
          and seawall:offered:rate2m * 120 >= 10
          unless on (command) seawall_replica_info
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: nearly every call is turned down as a bad request"

      # Neither side can count more recoveries than there were, as increase() would. The first sees
      # several between two scrapes, and the second sees past a restart.
      - record: seawall:flapping
        expr: >
          sum without (to) (
            seawall_breaker_transitions_total{to="closed"} - min_over_time(seawall_breaker_transitions_total{to="closed"}[15m]) > 3
            or changes(seawall_breaker_transitions_total{to="closed"}[15m]) - resets(seawall_breaker_transitions_total{to="closed"}[15m]) > 3
          )

      # It looks back 15 minutes for recoveries, and so as far for a drill.
      - alert: SeawallCircuitFlapping
        expr: >
          label_replace(seawall:flapping and rate(seawall_command_drill_calls_total[15m]) > 0, "drill", "true", "", "")
          or ignoring (drill) seawall:flapping
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}{{ if $labels.drill }} (drill){{ end }}: the circuit keeps opening and closing"

      - alert: SeawallCircuitOverruled
        expr: seawall_breaker_state{state=~"forced_open|forced_closed"} == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: the circuit has been {{ $labels.state }} for over an hour"

      - alert: SeawallReplicaOut
        expr: seawall_replica_info and ignoring (replica_of) (seawall:open and seawall:offered:rate2m > 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: this replica of {{ $labels.replica_of }} has been out of use for 5 minutes"

      - alert: SeawallBulkheadFull
        expr: >
          seawall:command and ignoring (drill) (
            sum without (outcome) (rate(seawall_command_calls_total{outcome="rejected"}[2m]))
            > 1.001 * rate(seawall_command_limited_calls_total[2m])
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}{{ if $labels.drill }} (drill){{ end }}: a full bulkhead is rejecting calls"

      - alert: SeawallLocalTrouble
        expr: rate(seawall_command_local_errors_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.command }}: calls fail because our own process is short of descriptors, ports or time"

      - alert: SeawallFallbacksFailing
        expr: >
          seawall:command and ignoring (drill)
          sum without (result) (rate(seawall_command_fallbacks_total{result=~"failure|rejected"}[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.command }}{{ if $labels.drill }} (drill){{ end }}: fallbacks are failing, so callers get errors"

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
