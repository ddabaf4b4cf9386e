groups:
  - name: jetson-debug
    rules:
      - alert: JetsonDebuggingBlocked
        expr: jetson_debug_check{state="fail"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.check }} fails on {{ $labels.instance }}"
          description: "The cure is at http://{{ $labels.instance }}/"
      - alert: JetsonDebugAgentDown
        expr: up{job="jetson-debug"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The agent on {{ $labels.instance }} does not answer"
