package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/skeinmq/skein/node/client"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

var ordinary client.ConsumeOptions

func newQueue() client.Destination { return client.Queue(rand.Text()) }

func TestEveryBodyAndHeaderArrives(t *testing.T) {
	u, queue := connect(t, client.Options{}), newQueue()
	consumer := u.consume(queue, ordinary)
	for _, body := range []any{nil, "text 😀", []byte{0, 1}, client.Object{0xAC}, map[string]any{"n": int16(1)}, []any{1.5, "s"}, strings.Repeat("x", 5<<20)} {
		sent := client.Message{
			Body: body, Properties: map[string]any{"b": true, "i": int32(1), "s": "s"}, ReplyTo: client.Topic("R"), CorrelationID: "c",
			Type: "t", Priority: new(uint32(0)), Expires: time.UnixMilli(time.Now().Add(time.Hour).UnixMilli()),
		}
		confirmation, err := u.SendAsync(u.ctx, queue, sent)
		u.must(err)
		got := u.receive(consumer)
		if !reflect.DeepEqual(got.Message, sent) || got.ID != confirmation.MessageID() || got.Destination != queue {
			t.Errorf("sent %.200v\ngot  %.200v", fmt.Sprint(sent), fmt.Sprint(*got))
		}
		u.must(got.Ack(u.ctx))
	}
}

func TestOutcomesOfADelivery(t *testing.T) {
	u, queue := connect(t, client.Options{}), newQueue()
	consumer := u.consume(queue, client.ConsumeOptions{Prefetch: 1})
	u.send(queue, "poison", "good")
	u.must(u.expect(consumer, "poison", 0).Release(u.ctx))
	poison := u.expect(consumer, "poison", 1)
	u.must(poison.Reject(u.ctx, "no such customer"))
	u.refused(poison.Ack(u.ctx), codes.FailedPrecondition)
	u.must(u.expect(consumer, "good", 0).Ack(u.ctx))

	dead := u.receive(u.consume("ActiveMQ.DLQ", client.ConsumeOptions{Selector: "JMSMessageID = '" + poison.ID + "'"}))
	if cause := fmt.Sprint(dead.Properties["dlqDeliveryFailureCause"]); dead.OriginalDestination != queue || !strings.Contains(cause, "no such customer") {
		t.Errorf("the dead letter is from %s, because of %q", dead.OriginalDestination, cause)
	}
}

func TestClosingMarksOnlyWhatTheApplicationSaw(t *testing.T) {
	first, queue := connect(t, client.Options{}), newQueue()
	first.send(queue, "consumed", "seen", "prefetched")
	consumer := first.consume(queue, ordinary)
	first.must(first.expect(consumer, "consumed", 0).AckAsync())
	first.expect(consumer, "seen", 0)
	first.must(first.Close())
	if _, err := consumer.Receive(first.ctx); !errors.Is(err, client.ErrClosed) {
		t.Errorf("Receive after Close gives %v", err)
	}

	second := connect(t, client.Options{})
	consumer = second.consume(queue, ordinary)
	second.expect(consumer, "seen", 1)
	second.expect(consumer, "prefetched", 0)
}

func TestATransactionThatDoesNotCommitLeavesNoTrace(t *testing.T) {
	u, in, out := connect(t, client.Options{}), newQueue(), newQueue()
	u.send(in, "order")
	orders := u.consume(in, ordinary)
	for redeliveries, end := range []func(*client.Transaction){
		func(tx *client.Transaction) { u.must(tx.Rollback(u.ctx)) },
		func(tx *client.Transaction) { // a step that the client refuses
			u.refused(tx.Send(u.ctx, out, client.Message{Body: 17}), codes.InvalidArgument)
			u.refused(tx.Commit(u.ctx), codes.InvalidArgument)
		},
		func(tx *client.Transaction) { // one that the adapter refuses
			u.must(tx.Send(u.ctx, "mail://me", client.Message{}))
			u.refused(tx.Commit(u.ctx), codes.Aborted)
		},
		func(tx *client.Transaction) { // one that the broker refuses
			u.must(tx.Send(u.ctx, client.MasterBrokerAdvisories, client.Message{}))
			u.refused(tx.Commit(u.ctx), codes.Aborted)
		},
	} {
		tx := u.Begin()
		u.must(tx.Ack(u.expect(orders, "order", redeliveries)))
		u.must(tx.Send(u.ctx, out, client.Message{Body: "discarded"}))
		end(tx)
		u.must(tx.Rollback(u.ctx))
	}
	u.send(out, "marker")
	u.expect(u.consume(out, ordinary), "marker", 0)
}

func TestBadInputIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	u, queue := connect(t, client.Options{ClientID: rand.Text()}), newQueue()
	_, err := u.Consume(u.ctx, queue, client.ConsumeOptions{Selector: "colour = "})
	u.refused(err, codes.InvalidArgument)
	u.refused(u.Send(u.ctx, "queue://", client.Message{}), codes.InvalidArgument)
	u.refused(u.Send(u.ctx, queue, client.Message{Priority: new(uint32(10))}), codes.InvalidArgument)
	u.refused(u.Send(u.ctx, queue, client.Message{Body: "\xff"}), codes.InvalidArgument)
	u.refused(u.Send(u.ctx, queue, client.Message{Body: make([]byte, 6<<20)}), codes.ResourceExhausted)
	u.refused(u.Send(u.ctx, client.ConnectionAdvisories, client.Message{}), codes.PermissionDenied)
	u.refused(u.Unsubscribe(u.ctx, "never made"), codes.InvalidArgument)
	u.send(queue, "still here")
	u.expect(u.consume(queue, ordinary), "still here", 0)
}

func TestDialSaysWhyItFailed(t *testing.T) {
	id := rand.Text()
	u := connect(t, client.Options{ClientID: id})
	_, err := client.Dial(u.ctx, client.Options{Addresses: []string{address}, ClientID: id})
	u.refused(err, codes.AlreadyExists)
	if _, err := client.Dial(u.ctx, client.Options{Addresses: []string{"failover:(tcp://127.0.0.1:1)"}}); err == nil || !strings.Contains(err.Error(), "host:port") {
		t.Errorf("a Java URL gives %v", err)
	}
	ended, cancel := context.WithCancel(u.ctx)
	cancel()
	if _, err := client.Dial(ended, client.Options{Addresses: []string{address}}); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gives %v", err)
	}
}

func TestATemporaryQueueEndsWhenDeleted(t *testing.T) {
	owner, other := connect(t, client.Options{}), connect(t, client.Options{})
	queue, err := owner.TemporaryQueue(owner.ctx)
	owner.must(err)
	other.send(queue, "reply")
	consumer := owner.consume(queue, ordinary)
	owner.expect(consumer, "reply", 0)
	owner.refused(owner.DeleteTemporary(owner.ctx, queue), codes.FailedPrecondition)
	owner.must(consumer.Close(owner.ctx))
	owner.must(owner.DeleteTemporary(owner.ctx, queue))
	other.refused(other.Send(other.ctx, queue, client.Message{}), codes.InvalidArgument)
}

func TestPlainGRPC(t *testing.T) {
	u, queue := connect(t, client.Options{}), newQueue()
	conn, err := grpc.NewClient(strings.TrimPrefix(address, "tcp://"), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	u.must(err)
	defer conn.Close()
	service := skeinv1.NewBrokerServiceClient(conn)

	sent, err := service.Send(u.ctx, &skeinv1.SendRequest{Message: &skeinv1.Message{Destination: string(queue), Body: &skeinv1.Message_Text{Text: "unary"}}})
	u.must(err)
	if got := u.expect(u.consume(queue, ordinary), "unary", 0); got.ID != sent.GetMessageId() {
		t.Errorf("the message's ID is %s, and the sender was told %s", got.ID, sent.GetMessageId())
	}
	_, err = service.Send(u.ctx, &skeinv1.SendRequest{})
	u.refused(err, codes.InvalidArgument)

	hello := &skeinv1.Command{Action: &skeinv1.Command_Hello{Hello: &skeinv1.Hello{}}}
	open := &skeinv1.Command{Action: &skeinv1.Command_OpenConsumer{OpenConsumer: &skeinv1.OpenConsumer{Consumer: 1, Destination: string(newQueue())}}}
	unknownAck := &skeinv1.Command{Action: &skeinv1.Command_Acknowledge{Acknowledge: &skeinv1.Acknowledge{Consumer: 1, Tag: 99}}}
	for code, commands := range map[codes.Code][]*skeinv1.Command{
		codes.InvalidArgument: {open},
		codes.Unimplemented:   {hello, {}},
		codes.NotFound:        {hello, open, unknownAck},
	} {
		stream, err := service.Connect(u.ctx)
		u.must(err)
		u.must(stream.Send(&skeinv1.ConnectRequest{Commands: commands}))
		_, err = stream.Recv()
		u.refused(err, code)
	}

	health, err := grpc_health_v1.NewHealthClient(conn).Check(u.ctx, &grpc_health_v1.HealthCheckRequest{Service: "skein.v1.BrokerService"})
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("health is %v, %v", health, err)
	}
	reflection, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(u.ctx)
	u.must(err)
	u.must(reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	if services, err := reflection.Recv(); !strings.Contains(services.String(), "skein.v1.BrokerService") {
		t.Errorf("reflection lists %v, %v", services, err)
	}
}
