# Train G1304 from Guangzhou South to Shanghai Hongqiao, on a 576-seat CR400AF.
#
# Stops and times: the 2016 timetable, from a 12306 response kept in
# github.com/tylerchen/tc-util-project (MIT). Seats per car: Chinese Wikipedia's
# CR400AF article (CC BY-SA). It gives no letters for business class.
name: g1304
title: G1304 广州南 - 上海虹桥
hold: 10m
max_per_order: 5
stops:
  - {name: 广州南, depart: "13:34"}
  - {name: 广州北, arrive: "13:51", depart: "13:53"}
  - {name: 郴州西, arrive: "14:59", depart: "15:01"}
  - {name: 耒阳西, arrive: "15:22", depart: "15:24"}
  - {name: 衡山西, arrive: "15:49", depart: "15:51"}
  - {name: 长沙南, arrive: "16:23", depart: "16:29"}
  - {name: 高安, arrive: "17:38", depart: "17:40"}
  - {name: 南昌西, arrive: "17:56", depart: "18:00"}
  - {name: 抚州东, arrive: "18:26", depart: "18:28"}
  - {name: 鹰潭北, arrive: "18:42", depart: "18:44"}
  - {name: 上饶, arrive: "19:10", depart: "19:13"}
  - {name: 金华, arrive: "19:59", depart: "20:02"}
  - {name: 义乌, arrive: "20:18", depart: "20:20"}
  - {name: 杭州东, arrive: "20:54", depart: "20:58"}
  - {name: 嘉兴南, arrive: "21:22", depart: "21:25"}
  - {name: 上海虹桥, arrive: "21:52"}
classes:
  - name: business
    cars:
      - {name: "1", seats: 5}
      - {name: "8", seats: 5}
  - name: first
    cars:
      - {name: "1", seats: 28, row: AC|DF}
  - name: second
    cars:
      - {name: "2", seats: 90, row: ABC|DF}
      - {name: "3", seats: 90, row: ABC|DF}
      - {name: "4", seats: 75, row: ABC|DF}
      - {name: "5", seats: 63, row: ABC|DF}
      - {name: "6", seats: 90, row: ABC|DF}
      - {name: "7", seats: 90, row: ABC|DF}
      - {name: "8", seats: 40, row: ABC|DF}
