package gossip

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// seedPatience is how long a seed may fail before that is worth a warning.
	seedPatience  = 10 * time.Second
	lookupTimeout = 3 * time.Second
)

// joinSeeds keeps every seed in the pool for as long as the node runs. That also
// heals a partition, after which memberlist has forgotten the other side.
func (p *Pool) joinSeeds(ctx context.Context) {
	settle := sync.OnceFunc(func() { close(p.settled) })
	if len(p.config.Join) == 0 {
		settle()
	}
	var mu sync.Mutex
	untried, answered := len(p.config.Join), false
	for _, seed := range p.config.Join {
		first := true
		p.workers.Go(func() {
			p.keepJoined(ctx, withPort(seed, p.port), func(ok bool) {
				mu.Lock()
				defer mu.Unlock()
				if first {
					first = false
					untried--
				}
				if answered = answered || ok; answered && untried == 0 {
					settle()
				}
			})
		})
	}
}

func (p *Pool) keepJoined(ctx context.Context, seed string, tried func(ok bool)) {
	pace, lastGood, warned := p.config.probeInterval/10, time.Now(), false
	for {
		err := p.join(ctx, seed)
		tried(err == nil)
		if err == nil {
			lastGood, warned = time.Now(), false
		} else if !warned && time.Since(lastGood) > seedPatience && ctx.Err() == nil {
			warned = true
			p.config.Logger.Warn("a gossip seed does not answer; check that it runs, and has the same gossip key",
				"seed", seed, "error", strings.Join(strings.Fields(err.Error()), " "))
		}
		select {
		case <-time.After(pace):
			pace = min(2*pace, 2*p.config.probeInterval)
		case <-ctx.Done():
			return
		}
	}
}

// join succeeds if any of the seed's addresses is in the pool afterwards.
func (p *Pool) join(ctx context.Context, seed string) error {
	host, port, err := splitAddress(seed)
	if err != nil {
		return err
	}
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := p.config.resolve(lookup, host)
	if err != nil {
		return err
	}
	joined := false
	for _, ip := range ips {
		address := netip.AddrPortFrom(ip, port).String()
		if _, all := p.view(); slices.ContainsFunc(all, func(m Member) bool { return m.Address == address }) && p.hasSettled(address) {
			joined = true
		} else if _, failure := p.list.Join([]string{address}); failure == nil {
			joined = true
		} else {
			err = errors.Join(err, failure)
		}
	}
	if joined {
		return nil
	}
	return err
}

// hasSettled says whether knowing of the node at address is enough. At first it
// is not: a node heard of by rumour has not yet told this one of all the others.
func (p *Pool) hasSettled(address string) bool {
	select {
	case <-p.settled:
		return true
	default:
		return address == p.Address()
	}
}
