package network

import (
	"log/slog"
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store/storetest"
)

func TestOnlyItsOwnClientTakesOverAMirror(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	b, err := broker.New(broker.Options{Config: config.Default(), ID: "west", Store: storetest.New(), Logger: log})
	if err == nil {
		err = b.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	temp := message.Destination{Kind: message.TempQueue, Name: "ID:host-1:1:7"}
	newHost(b, nil, log).Mirror(temp, []string{"east"})
	for _, client := range []struct {
		id    string
		takes bool
	}{{"ID:stranger", false}, {"ID:host-1:1", true}} {
		conn, err := b.Connect(message.ConnectionInfo{ID: client.id}, broker.ConnectOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if err := conn.AddDestination(temp); (err == nil) != client.takes {
			t.Errorf("%s making it again: %v", client.id, err)
		}
	}
}
