groups:
  - name: tickhall
    rules:
      - alert: ServerDown
        expr: up{job="tickhall"} == 0
        for: 1m
        annotations: {summary: "The server does not answer."}
      - alert: RoomsNotRecorded
        expr: tickhall_rooms_degraded + tickhall_rooms_paused > 0
        for: 1m
        annotations: {summary: "The disk or NATS is slow, full or away."}
      - alert: RoomsStuckOrSetAside
        expr: tickhall_rooms_stuck + tickhall_rooms_aside > 0
        annotations: {summary: "A room cannot run. The monitor says why."}
      - alert: GamePanicked
        expr: increase(tickhall_room_panics_total[15m]) > 0
        annotations: {summary: "A bug ended a room. Its log reproduces the panic."}
      - alert: OutputsWaiting
        expr: min_over_time(tickhall_outputs_waiting[5m]) > 0
        for: 5m
        annotations: {summary: "Results are not reaching the back end."}
      - alert: TicksLate
        expr: rate(tickhall_ticks_late_total[5m]) / rate(tickhall_ticks_total[5m]) > 0.01
        for: 5m
        annotations: {summary: "The machine is overloaded."}
      - alert: PlayersTurnedAway
        expr: increase(tickhall_sockets_cut_total{cause="connections"}[5m]) > 0
        annotations: {summary: "The server has reached limits.connections."}
