# A high-speed train from Beijing South to Shanghai Hongqiao, on a 1,193-seat
# CR400AF-A. The times and the standing room are made up for this sample.
#
# Seats per car: Chinese Wikipedia's CR400AF article (CC BY-SA).
name: beijing-shanghai
title: 北京南 - 上海虹桥
hold: 10m
max_per_order: 5
stops:
  - {name: 北京南, depart: "09:00"}
  - {name: 天津南, arrive: "09:31", depart: "09:33"}
  - {name: 济南西, arrive: "10:32", depart: "10:35"}
  - {name: 徐州东, arrive: "11:38", depart: "11:40"}
  - {name: 南京南, arrive: "12:52", depart: "12:55"}
  - {name: 苏州北, arrive: "13:40", depart: "13:42"}
  - {name: 上海虹桥, arrive: "14:05"}
classes:
  - name: business
    cars:
      - {name: "1", seats: 17}
      - {name: "16", seats: 5}
  - name: first
    cars:
      - {name: "2", seats: 60, row: AC|DF}
      - {name: "15", seats: 60, row: AC|DF}
      - {name: "16", seats: 28, row: AC|DF}
  - name: second
    cars:
      - {name: "3", seats: 90, row: ABC|DF}
      - {name: "4", seats: 90, row: ABC|DF}
      - {name: "5", seats: 90, row: ABC|DF}
      - {name: "6", seats: 90, row: ABC|DF}
      - {name: "7", seats: 90, row: ABC|DF}
      - {name: "8", seats: 75, row: ABC|DF}
      - {name: "9", seats: 48, row: ABC|DF}
      - {name: "10", seats: 90, row: ABC|DF}
      - {name: "11", seats: 90, row: ABC|DF}
      - {name: "12", seats: 90, row: ABC|DF}
      - {name: "13", seats: 90, row: ABC|DF}
      - {name: "14", seats: 90, row: ABC|DF}
  - name: standing
    stock: 80
