// Package lanes spreads goroutines over several copies of a structure, so that they seldom share a lock.
package lanes

import (
	"runtime"
	"sync"
	"sync/atomic"
)

const maxLanes = 16

// A Picker chooses lanes. It is safe for concurrent use.
//
// Everyone uses lane 0 until two goroutines collide. From then on each processor keeps a lane number in
// a pool, and takes the next one when it collides again.
type Picker struct {
	count  uint32
	spread atomic.Bool
	moves  atomic.Uint32
	hints  sync.Pool
}

// Init prepares the picker, and returns the number of lanes.
func (p *Picker) Init() int {
	p.count = uint32(min(2*runtime.GOMAXPROCS(0), maxLanes))
	p.hints.New = func() any { return new(p.next()) }
	return int(p.count)
}

// Pick returns a lane that other processors are unlikely to be using.
func (p *Picker) Pick() int {
	if !p.spread.Load() {
		return 0
	}
	return p.hint()
}

// Collided moves this processor to another lane for next time. Call it on finding a lane's lock held.
func (p *Picker) Collided() {
	if !p.spread.Load() {
		p.spread.Store(true)
	}
	hint := p.hints.Get().(*int)
	*hint = p.next()
	p.hints.Put(hint)
}

func (p *Picker) hint() int {
	hint := p.hints.Get().(*int)
	lane := *hint
	p.hints.Put(hint)
	return lane
}

func (p *Picker) next() int { return int(p.moves.Add(1) % p.count) }
