# A master and a slave, and a witness that votes and stores no messages.
#   SKEIN_PASSWORD=... docker compose -f deploy/compose/pair-with-witness.yaml up -d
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
  SKEIN_JOIN: node-1:7946,node-2:7946,witness:7946

services:
  node-1:
    <<: *node
    command: [run, --node, node-1]
    environment: *environment
    ports: ["127.0.0.1:61616:61616", "127.0.0.1:8161:8161"]
    volumes: ["node-1:/var/lib/skein"]
  node-2:
    <<: *node
    command: [run, --node, node-2]
    environment: *environment
    ports: ["127.0.0.1:61617:61616", "127.0.0.1:8162:8161"]
    volumes: ["node-2:/var/lib/skein"]
  witness:
    <<: *node
    command: [run, --node, witness, --witness]
    environment: *environment
    ports: ["127.0.0.1:8163:8161"]
    volumes: ["witness:/var/lib/skein"]

volumes:
  node-1:
  node-2:
  witness:
