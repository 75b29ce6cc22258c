package openwire

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

func (r *rig) failoverClient(id string, reconnect bool) *peer {
	p := r.dial(id)
	p.write(p.login(message.ConnectionInfo{FaultTolerant: true, FailoverReconnect: reconnect}))
	return p
}

// branch is the commands of an XA branch with one send, numbered from first.
func (p *peer) branch(name string, first int32) []wire.Command {
	xid, m := wire.Object{Kind: wire.KindXATx, Name: name}, p.message(orders, name)
	m.Transaction = xid
	step := func(op wire.TransactionOp) wire.Command {
		return &wire.TransactionInfo{Connection: p.id, ID: xid, Op: op}
	}
	commands := []wire.Command{step(wire.Begin), m, step(wire.End), step(wire.Prepare), step(wire.CommitTwoPhase)}
	for i, command := range commands {
		*command.Head() = wire.Header{CommandID: first + int32(i), ResponseRequired: i >= 3}
	}
	return commands
}

// complete sends a branch without waiting, as a client that has reconnected does.
func (p *peer) complete(branch []wire.Command) {
	p.Helper()
	for _, command := range branch {
		p.write(command)
	}
	p.write(&wire.Response{})
	synctest.Wait()
	p.store.Resume()
	var answers int32
	for synctest.Wait(); len(p.frames) > 0; {
		switch frame := (<-p.frames).(type) {
		case *wire.IntegerResponse:
			answers += 1 + frame.Result
		case *wire.Response:
			answers++
		default:
			p.Fatalf("got %T %+v", frame, frame)
		}
	}
	if answers != 2 {
		p.Fatal("want a vote to commit, and the commit's confirmation")
	}
}

func TestABranchThatAFailoverClientRepeatsTakesEffectOnce(t *testing.T) {
	for sent := 1; sent <= 5; sent++ {
		for _, event := range []string{"a lost socket", "a slow disk", "a takeover", "a takeover before the last step is stored"} {
			t.Run(fmt.Sprint(event, " after ", sent, " commands"), func(t *testing.T) {
				scenario(t, nil, func(r *rig) {
					p := r.failoverClient("c", false)
					branch := p.branch("x", 10)
					for i, command := range branch[:sent] {
						if synctest.Wait(); i == sent-1 && event != "a lost socket" && event != "a takeover" {
							r.store.Pause()
						}
						p.write(command)
					}
					if synctest.Wait(); event != "a lost socket" && event != "a slow disk" {
						r.takeOver()
					}
					p = r.failoverClient("c", true)
					p.complete(branch)
					if depth := r.depth(orders); depth != 1 {
						r.Errorf("%d messages, want 1", depth)
					}
					p.complete(p.branch("x", 20))
					if depth := r.depth(orders); depth != 2 {
						r.Errorf("%d messages after a new branch with the same XID, want 2", depth)
					}
				})
			})
		}
	}
}

func TestCommitsAreRememberedWithinBounds(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		expect := func(want int, when string) {
			r.Helper()
			synctest.Wait()
			if records, err := r.broker.Records(broker.TableCommits, nil); err != nil || len(records) != want {
				r.Errorf("%s there are %d records and %v, want %d", when, len(records), err, want)
			}
		}
		lost := r.failoverClient("lost", false)
		var last []wire.Command
		for i := range int32(commitsKept + 2) {
			last = lost.branch(fmt.Sprint(i), 10*i)
			lost.complete(last)
		}
		expect(commitsKept, "after many commits")
		lost.conn.Close()
		r.takeOver()
		lost = r.failoverClient("lost", true)
		lost.complete(lost.branch("newer", 10*commitsKept+100))
		lost.complete(last)
		if depth := r.depth(orders); depth != commitsKept+3 {
			r.Errorf("%d messages, want %d", depth, commitsKept+3)
		}
		lost.conn.Close()

		time.Sleep(commitMemory + time.Second)
		p := r.failoverClient("tidy", false)
		p.complete(p.branch("x", 10))
		expect(1, "a day after a client was lost")
		p.must(&wire.RemoveInfo{ID: wire.Object{Kind: wire.KindConnection, Name: p.id}})
		expect(0, "after a clean close")
	})
}

func TestARestoredConsumerKeepsThePolicysPrefetch(t *testing.T) {
	scenario(t, func(cfg *config.Broker) {
		policy := config.NewPolicy()
		policy.QueuePrefetch = 1
		cfg.Policies = append(cfg.Policies, policy)
	}, func(r *rig) {
		p := r.failoverClient("c", true)
		p.fill(orders, "one", "two")
		p.must(p.consumer(orders, 0))
		p.write(&wire.ConsumerControl{Consumer: p.consumerID(), Prefetch: 1000})
		p.receive("one", 0)
		if told := next[*wire.ConsumerControl](p).Prefetch; told != 1 {
			r.Errorf("the client is told of a prefetch of %d", told)
		}
		p.quiet()
	})
}
