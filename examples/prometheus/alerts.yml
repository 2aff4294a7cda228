# Each daemon reports the whole workspace, so the rules fold the instances into one.
groups:
  - name: agecask
    rules:
      - alert: AgecaskUnreachable
        expr: up{job="agecask"} == 0 or absent(up{job="agecask"})
        for: 5m
        annotations:
          summary: "The agecask daemon {{ $labels.instance }} is down, or cannot read its store"

      - alert: AgecaskBackupOverdue
        expr: max without (instance) (agecask_overdue) == 1
        annotations:
          summary: "{{ $labels.schedule }} has no recent backup in {{ $labels.destination }}"

      - alert: AgecaskNeedsAPerson
        expr: max without (instance) (agecask_problem{event!="overdue"})
        for: 10m # a retry or a restart may end it
        annotations:
          summary: "{{ $labels.event }} of {{ $labels.kind }} {{ $labels.name }}; agecask status has the cause"
