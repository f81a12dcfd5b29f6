# Example Prometheus rules for the monitor. Each replica judges the rows that it scored itself.
groups:
  - name: separatrix-monitor
    rules:
      - alert: SeparatrixPrevalenceDiffers
        expr: max by (model, version) (separatrix_monitor_warning{code="prevalence_differs"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The priors of {{ $labels.model }}@{{ $labels.version }} no longer fit its traffic."
          description: "Read /v1/models/{{ $labels.model }}@{{ $labels.version }}/monitor, and store priors that fit."

      - alert: SeparatrixDrift
        expr: max by (model, version) (separatrix_monitor_warning{code="drift"}) == 1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "The features of {{ $labels.model }}@{{ $labels.version }} are not as in training."
          description: "separatrix_monitor_shift names them. Correct the measurement, retrain or roll back."

      # These three have no statistical test behind them: set each limit above your usual level.
      - alert: SeparatrixRowsOutOfRange
        expr: separatrix_monitor_out_of_range > 0.02 and separatrix_monitor_rows >= 500
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of rows sent to {{ $labels.model }} are out of range."

      - alert: SeparatrixFeatureMissing
        expr: separatrix_monitor_missing > 0.2 and ignoring (feature) separatrix_monitor_rows >= 500
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of rows sent to {{ $labels.model }} lack {{ $labels.feature }}."

      - alert: SeparatrixRowsUndecided
        expr: separatrix_monitor_undecided > 0.2 and separatrix_monitor_rows >= 500
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of rows sent to {{ $labels.model }} get no class."
