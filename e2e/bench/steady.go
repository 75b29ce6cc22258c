package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
)

const steadyMinutes = 5

// steady loads three nodes as fast as they go, and fails if there is an election.
func (b *bench) steady(ctx context.Context) error {
	s, err := b.skeinServer(3, "")
	if err != nil {
		return err
	}
	return s.use(ctx, func() error {
		load := &goDriver{protocol: skeinProtocol(s.addresses)}
		defer load.close()
		if err := load.start(ctx, durable32); err != nil {
			return err
		}
		firstTerm, err := raftTerm(s)
		if err != nil {
			return err
		}
		fmt.Println("| Minute | Messages so far | Resident MiB, largest node | Disk MiB, all nodes | Elections |\n|--:|--:|--:|--:|--:|")
		for minute := 1; minute <= steadyMinutes; minute++ {
			if err := pause(ctx, time.Minute); err != nil {
				return err
			}
			count, loadErr := load.count()
			resident, memoryErr := s.memory(presentMemory)
			term, termErr := raftTerm(s)
			if err := errors.Join(loadErr, memoryErr, termErr); err != nil {
				return err
			}
			fmt.Printf("| %d | %d | %.0f | %.0f | %d |\n", minute, count, resident, s.disk(), term-firstTerm)
			if term != firstTerm {
				return errors.New("there was an election")
			}
		}
		return load.stop(ctx)
	})
}

func raftTerm(s *server) (uint64, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get("http://" + s.admin[0] + adminapi.PathCluster)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var cluster adminapi.Cluster
	if err := json.NewDecoder(response.Body).Decode(&cluster); err != nil || cluster.Term == 0 {
		return 0, errors.Join(fmt.Errorf("the admin API tells no term: %s", response.Status), err)
	}
	return cluster.Term, nil
}
