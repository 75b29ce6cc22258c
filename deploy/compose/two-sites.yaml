# Two brokers of three nodes each. East opens a duplex bridge to west.
#   SKEIN_PASSWORD=... docker compose -f deploy/compose/two-sites.yaml up -d
# Raft and gossip are in clear text, on a network that only these containers share.
x-node: &node
  image: ${SKEIN_IMAGE:-localhost/skein}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 30s

x-environment: &environment
  SKEIN_PASSWORD: ${SKEIN_PASSWORD:?choose a password for the user admin}
  SKEIN_GOSSIP: 0.0.0.0:7946
  SKEIN_RAFT: 0.0.0.0:7947
  SKEIN_REPLICAS: "3"
  SKEIN_CLUSTER_INSECURE: "true"

x-east: &east
  <<: *environment
  SKEIN_JOIN: east-1:7946,east-2:7946,east-3:7946

x-west: &west
  <<: *environment
  BROKER_NAME: west
  SKEIN_JOIN: west-1:7946,west-2:7946,west-3:7946

services:
  east-1:
    <<: *node
    command: [run, --node, east-1]
    environment: *east
    ports: ["127.0.0.1:61616:61616", "127.0.0.1:8161:8161"]
    volumes: ["east-1:/var/lib/skein", "./east.yaml:/etc/skein/skein.yaml:ro"]
  east-2:
    <<: *node
    command: [run, --node, east-2]
    environment: *east
    ports: ["127.0.0.1:61617:61616", "127.0.0.1:8162:8161"]
    volumes: ["east-2:/var/lib/skein", "./east.yaml:/etc/skein/skein.yaml:ro"]
  east-3:
    <<: *node
    command: [run, --node, east-3]
    environment: *east
    ports: ["127.0.0.1:61618:61616", "127.0.0.1:8163:8161"]
    volumes: ["east-3:/var/lib/skein", "./east.yaml:/etc/skein/skein.yaml:ro"]
  west-1:
    <<: *node
    command: [run, --node, west-1]
    environment: *west
    ports: ["127.0.0.1:61619:61616", "127.0.0.1:8164:8161"]
    volumes: ["west-1:/var/lib/skein"]
  west-2:
    <<: *node
    command: [run, --node, west-2]
    environment: *west
    ports: ["127.0.0.1:61620:61616", "127.0.0.1:8165:8161"]
    volumes: ["west-2:/var/lib/skein"]
  west-3:
    <<: *node
    command: [run, --node, west-3]
    environment: *west
    ports: ["127.0.0.1:61621:61616", "127.0.0.1:8166:8161"]
    volumes: ["west-3:/var/lib/skein"]

volumes:
  east-1:
  east-2:
  east-3:
  west-1:
  west-2:
  west-3:
