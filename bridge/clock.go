package bridge

import (
	"sync"
	"time"
)

// scheduler is all that the engine knows of time and of other goroutines. Its methods
// may be called from any goroutine, and never block.
type scheduler interface {
	now() time.Time
	// post runs f on the engine's goroutine, after all that was posted before.
	post(f func())
	// after posts f once d has passed.
	after(d time.Duration, f func())
}

// loop is the scheduler of a real broker. What waits in it is bounded by its sources:
// readers have a byte budget, and taps, commits and timers post once for each batch.
type loop struct {
	wake chan struct{}
	done chan struct{} // closed when run has returned

	mu      sync.Mutex
	waiting []func()
	timers  map[*time.Timer]struct{}
	stopped bool
}

func newLoop() *loop {
	return &loop{wake: make(chan struct{}, 1), done: make(chan struct{}), timers: map[*time.Timer]struct{}{}}
}

func (l *loop) now() time.Time { return time.Now() }

func (l *loop) post(f func()) {
	l.mu.Lock()
	if !l.stopped {
		l.waiting = append(l.waiting, f)
	}
	l.mu.Unlock()
	signal(l.wake)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (l *loop) after(d time.Duration, f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		l.mu.Lock()
		delete(l.timers, timer)
		l.mu.Unlock()
		l.post(f)
	})
	l.timers[timer] = struct{}{}
}

// call runs f on the loop and waits for it. It reports false if the loop stopped first.
func (l *loop) call(f func()) bool {
	ran := make(chan struct{})
	l.post(func() {
		f()
		close(ran)
	})
	select {
	case <-ran:
		return true
	case <-l.done:
		return false
	}
}

// run runs what is posted until stop, and settle after each batch.
func (l *loop) run(settle func()) {
	defer close(l.done)
	var batch []func()
	for stopped := false; !stopped; {
		<-l.wake
		l.mu.Lock()
		batch, l.waiting, stopped = l.waiting, batch[:0], l.stopped
		l.mu.Unlock()
		for _, f := range batch {
			f()
		}
		clear(batch)
		settle()
	}
}

// stop lets run finish what has been posted, and waits for it.
func (l *loop) stop() {
	l.mu.Lock()
	l.stopped = true
	for timer := range l.timers {
		timer.Stop()
	}
	l.mu.Unlock()
	signal(l.wake)
	<-l.done
}
