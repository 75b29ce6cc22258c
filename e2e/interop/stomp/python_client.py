"""Drives a broker with stomp.py: python_client.py PORT VERSION.

The Go test has put "ping" on REQUESTS.VERSION, and reads RESULTS.VERSION afterwards.
"""

import json
import queue
import sys

import stomp
from stomp.utils import Frame

PATIENCE = 90
PORT, VERSION = int(sys.argv[1]), sys.argv[2]
CONNECTIONS = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}


class Client(stomp.ConnectionListener):
    """A connection whose frames can be waited for."""

    def __init__(self, headers: dict[str, str] | None = None) -> None:
        self.messages: queue.Queue[Frame] = queue.Queue()
        self.replies: queue.Queue[Frame] = queue.Queue()
        options = {} if VERSION == "1.0" else {"heartbeats": (60_000, 60_000)}
        self.stomp = CONNECTIONS[VERSION]([("127.0.0.1", PORT)], auto_content_length=False, **options)
        self.stomp.set_listener("", self)
        self.stomp.connect(wait=True, headers=headers)

    def on_message(self, frame: Frame) -> None:
        self.messages.put(frame)

    def on_receipt(self, frame: Frame) -> None:
        self.replies.put(frame)

    def on_error(self, frame: Frame) -> None:
        self.replies.put(frame)

    def reply(self, command: str = "RECEIPT") -> Frame:
        frame = self.replies.get(timeout=PATIENCE)
        assert frame.cmd == command, frame
        return frame

    def message(self, body: str | None = None) -> Frame:
        frame = self.messages.get(timeout=PATIENCE)
        assert body in (None, frame.body), frame
        return frame

    def subscribe(self, destination: str, ack: str = "auto", headers: dict[str, str] | None = None) -> None:
        self.stomp.subscribe(destination, id=destination, ack=ack, headers=headers, receipt="subscribed")
        self.reply()

    def send(self, destination: str, body: str, headers: dict[str, str] | None = None) -> None:
        self.stomp.send(destination, body, headers=headers, receipt="sent")
        self.reply()

    def ack(self, frame: Frame, transaction: str) -> None:
        if VERSION == "1.1":
            self.stomp.ack(frame.headers["message-id"], frame.headers["subscription"], transaction=transaction)
        else:
            self.stomp.ack(frame.headers["ack" if VERSION == "1.2" else "message-id"], transaction=transaction)


def answers_go_in_a_transaction() -> None:
    client = Client()
    client.subscribe(f"/queue/REQUESTS.{VERSION}", "client-individual", {"selector": "amount > 99"})
    request = client.message("ping")
    assert request.headers["url"] == "http://shop", request
    aborted, kept = client.stomp.begin(), client.stomp.begin()
    client.stomp.send(f"/queue/RESULTS.{VERSION}", "aborted", transaction=aborted)
    client.stomp.send(f"/queue/RESULTS.{VERSION}", "pong 📦", transaction=kept, persistent="true", url="http://till")
    client.ack(request, kept)
    client.stomp.abort(aborted)
    client.stomp.commit(kept, receipt="committed")
    client.reply()


def replies_on_a_temporary_queue() -> None:
    requester, server = Client(), Client()
    requester.subscribe("/temp-queue/replies")
    server.subscribe(f"/queue/SERVICE.{VERSION}")
    requester.send(f"/queue/SERVICE.{VERSION}", "question", {"reply-to": "/temp-queue/replies"})
    server.send(server.message("question").headers["reply-to"], "answer")
    requester.message("answer")


def keeps_a_durable_subscription() -> None:
    client, topic = Client({"client-id": f"till-{VERSION}"}), f"/topic/PRICES.{VERSION}"
    durable = {"activemq.subscriptionName": "books"}
    client.subscribe(topic, headers=durable)
    client.stomp.unsubscribe(id=topic, receipt="left")
    client.reply()
    client.send(topic, "while away", {"persistent": "true"})
    client.subscribe(topic, headers=durable)
    client.message("while away")


def reads_advisories_as_json() -> None:
    client = Client()
    client.subscribe(f"/topic/ActiveMQ.Advisory.Consumer.Queue.WATCHED.{VERSION}")
    client.subscribe(f"/queue/WATCHED.{VERSION}")
    advisory = client.message()
    assert advisory.headers["consumerCount"] == "1", advisory
    assert json.loads(advisory.body)["ConsumerInfo"]["destination"]["string"] == f"WATCHED.{VERSION}", advisory


def is_told_what_is_wrong() -> None:
    client = Client()
    client.stomp.subscribe("/queue/A", id="s", headers={"selector": "amount >"})
    assert "invalid selector" in client.reply("ERROR").headers["message"]


answers_go_in_a_transaction()
replies_on_a_temporary_queue()
keeps_a_durable_subscription()
reads_advisories_as_json()
is_told_what_is_wrong()
