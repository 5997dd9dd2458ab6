# A concert in a made-up hall: standing room, and seats in three sections.
name: concert
title: New Year concert
hold: 5m
extension: 2m
max_per_order: 6
max_per_buyer: 6
opens_at: 2025-01-01T10:00:00+08:00
classes:
  - name: floor
    stock: 1000
  - name: stalls
    cars:
      - {name: Stalls, seats: 640, row: 8|16|8}
  - name: balcony
    cars:
      - {name: Left, seats: 120, row: ABCDEFGH}
      - {name: Right, seats: 120, row: ABCDEFGH}
