hub:
  edges: [ap, eu, us]
  url: nats://nats:4222
