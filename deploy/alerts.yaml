# Prometheus alert rules. docs/standing.md says how to give them to the Prometheus Operator.
groups:
  - name: proxytrace
    rules:
      # A workload that is deleted never shows that it was mended, so a finding that has not come back in an hour is let go.
      - alert: ProxyFault
        expr: >-
          proxytrace_findings{code!~"not-the-proxy|unexplained-failure"} > 0
          and time() - proxytrace_finding_last_seen_timestamp_seconds < 3600
        for: 2m
        annotations:
          summary: "{{ $labels.workload }} on {{ $labels.instance }} has the proxy fault {{ $labels.code }}"
          description: "`proxytrace report --since 2h /var/log/proxytrace` on that node names the line to change."

      - alert: ProxytraceCannotExplain
        expr: >-
          proxytrace_findings{code="unexplained-failure"} > 0
          and time() - proxytrace_finding_last_seen_timestamp_seconds < 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} on {{ $labels.instance }} fails, and the proxy may have a part in it"

      - alert: ProxySlow
        expr: histogram_quantile(0.5, rate(proxytrace_proxy_answer_seconds_bucket[10m])) > 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The proxy takes over 3 s to answer half the requests of {{ $labels.instance }}"

      - alert: ProxytraceDown
        expr: proxytrace_hooks_live == 0 or up{job=~"(.*/)?proxytrace"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "proxytrace does not watch {{ $labels.instance }}, so a proxy fault there would raise no alert"

      - alert: ProxytraceMissesEvents
        expr: increase(proxytrace_lost_events_total[15m]) + increase(proxytrace_unjudged_events_total[15m]) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "proxytrace keeps missing events on {{ $labels.instance }}, and a fault may be among them"

      - alert: ProxytraceNotRecording
        expr: proxytrace_recording_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "proxytrace cannot write its recording on {{ $labels.instance }}; its log says why"
