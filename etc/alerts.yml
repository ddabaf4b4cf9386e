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
      - alert: JetsonProgramDied
        expr: delta(jetson_debug_crashes[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A program on {{ $labels.instance }} has died or faulted ({{ $labels.cause }})"
          description: "'jetson-debug crashes' says which, and why"
      - alert: JetsonDebugAgentDown
        expr: up{job="jetson-debug"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The agent on {{ $labels.instance }} does not answer"
