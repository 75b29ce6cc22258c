package storetest

import (
	"sync"

	"github.com/skeinmq/skein/proto/store"
)

// Store is one term of a [store.Store] in memory. Like the real one it applies
// units and runs callbacks on another goroutine. That goroutine lives only
// while there is work, so a Store needs no closing, and synctest.Wait waits for it.
type Store struct {
	*Memory

	mu       sync.Mutex
	idle     *sync.Cond
	waiting  []commit
	running  bool
	paused   bool
	ended    bool
	unleased bool
	full     bool
	commits  int
}

type commit struct {
	unit store.Unit
	done func(error)
}

var (
	_ store.Store = (*Store)(nil)
	_ store.Spill = (*Memory)(nil)
)

// New returns an empty store.
func New() *Store { return newTerm(NewMemory()) }

func newTerm(m *Memory) *Store {
	s := &Store{Memory: m}
	s.idle = sync.NewCond(&s.mu)
	return s
}

// Commit implements [store.Store].
func (s *Store) Commit(unit *store.Unit, done func(error)) {
	c := commit{done: done}
	c.unit.Append(unit)
	s.change(func() { s.waiting = append(s.waiting, c) })
}

// change runs f under the lock, and starts the goroutine if f gave it work.
func (s *Store) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	if !s.running && s.hasWork() {
		s.running = true
		go s.run()
	}
}

func (s *Store) hasWork() bool { return len(s.waiting) > 0 && (s.ended || !s.paused) }

func (s *Store) run() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.hasWork() {
		c := s.waiting[0]
		s.waiting[0] = commit{}
		s.waiting = s.waiting[1:]
		err := store.ErrTermEnded
		if !s.ended {
			err = s.Apply(&c.unit)
			s.commits++
		}
		if c.done != nil {
			s.mu.Unlock()
			c.done(err)
			s.mu.Lock()
		}
	}
	s.running = false
	s.idle.Broadcast()
}

// Wait returns once every unit that is not held by Pause has had its callback.
func (s *Store) Wait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.running {
		s.idle.Wait()
	}
}

// Pause holds back every unit that is not yet applied, like a slow disk.
func (s *Store) Pause() { s.change(func() { s.paused = true }) }

// Resume undoes Pause.
func (s *Store) Resume() { s.change(func() { s.paused = false }) }

// Crash ends the term: units that are not yet applied are lost, and they and
// all later ones fail. It returns the next term, which has what was applied.
func (s *Store) Crash() *Store {
	s.change(func() { s.ended = true })
	s.Wait()
	return newTerm(s.Memory)
}

// Pending counts the units that wait to be applied.
func (s *Store) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting)
}

// Commits counts the units that this term has applied.
func (s *Store) Commits() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commits
}

// SetLeased sets what Leased reports until the term ends. It starts true.
func (s *Store) SetLeased(leased bool) { s.change(func() { s.unleased = !leased }) }

// Leased implements [store.Store].
func (s *Store) Leased() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.unleased && !s.ended
}

// SetFull sets whether Full reports an error.
func (s *Store) SetFull(full bool) { s.change(func() { s.full = full }) }

// Full implements [store.Store].
func (s *Store) Full() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full {
		return store.ErrDiskFull
	}
	return nil
}
