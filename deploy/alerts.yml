# Alerts for both servers. The scrape jobs' names must start with "horoball".
groups:
  - name: horoball
    rules:
      - alert: HoroballDown
        expr: up{job=~"horoball.*"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The server does not answer. Its journal says why.

      - alert: HoroballRestarting
        expr: changes(process_start_time_seconds{job=~"horoball.*"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: The server has started three times in half an hour.

      - alert: HoroballClockUntrusted
        expr: horoball_job_failing{task="clock"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server's clock cannot be trusted. Check the host's time.

      - alert: HoroballHelperUnreachable
        expr: horoball_job_failing{task="helper"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The helper does not answer, so no report is accepted.

      # Jobs fail with the clock or the helper, and those have their own alerts.
      - alert: HoroballJobFailing
        expr: |
          horoball_job_failing{task!~"clock|helper"} == 1
          unless on (job, instance) horoball_job_failing{task=~"clock|helper"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The background job {{ $labels.task }} keeps failing. The log says why.

      # A job that hangs raises no error. No job sleeps for over an hour, and the largest release takes half of one.
      # Jobs that act on the date wait while the clock is in doubt.
      - alert: HoroballJobStuck
        expr: |
          time() - horoball_job_last_success_timestamp_seconds > 3 * 3600
          unless on (job, instance, task) horoball_job_failing == 1
          unless on (job, instance) horoball_job_failing{task="clock"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The background job {{ $labels.task }} has not finished a step for three hours. Restart the server.

      # Refusals that are the caller's fault are left out, so that no stranger can set this off.
      - alert: HoroballCallsFailing
        expr: |
          sum by (job, instance) (rate(horoball_calls_total{outcome=~"INTERNAL|STORAGE_FAILED|OVERLOADED"}[5m]))
          > 0.05 * sum by (job, instance) (
            rate(horoball_calls_total{outcome=~"OK|INTERNAL|STORAGE_FAILED|OVERLOADED"}[5m])
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of calls fail for a fault, the database or overload.

      - alert: HoroballDiskFilling
        expr: |
          horoball_free_disk_bytes < 2^30
          or predict_linear(horoball_free_disk_bytes[6h], 86400) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The server's disk has under 1 GiB left, or will be full within a day.

      # The release of the largest round takes about half an hour.
      - alert: HoroballRoundStuck
        expr: max by (job, lane) (horoball_round_overdue_seconds) > 3 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.lane }} round is unfinished three hours after it closed.

      # A change of schema or a restore abandons one round.
      - alert: HoroballRoundsAbandoned
        expr: max by (job, lane) (horoball_abandoned_rounds) >= 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last {{ $labels.lane }} rounds were abandoned. `horoball status` has their notes.

      # By default a plan starts every 15 days. With fewer than four plans_per_period, raise this.
      - alert: HoroballLearningStalled
        expr: max by (job) (horoball_sum_age_seconds{lane="learning"}) > 30 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nothing has been learned for 30 days, so reach is going out of date.
