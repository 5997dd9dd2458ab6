# A night train whose lower and upper berths are classes of the same cars. They
# share row numbers and differ in their letters, so compartment 3 has 3A and 3B
# below, and 3C and 3D above.
name: sleeper
title: Night train 北京南 - 上海虹桥
hold: 10m
waiters_first: true
stops:
  - {name: 北京南, depart: "21:20"}
  - {name: 济南西, arrive: "23:58", depart: "00:04"}
  - {name: 南京南, arrive: "05:10", depart: "05:16"}
  - {name: 上海虹桥, arrive: "06:40"}
classes:
  - name: lower berth
    cars:
      - {name: "2", seats: 20, row: AB, first_row: 1}
      - {name: "3", seats: 20, row: AB, first_row: 1}
  - name: upper berth
    cars:
      - {name: "2", seats: 20, row: CD, first_row: 1}
      - {name: "3", seats: 20, row: CD, first_row: 1}
  - name: second
    cars:
      - {name: "1", seats: 55, row: ABC|DF}
