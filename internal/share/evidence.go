package share

import (
	"maps"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// Successes are news until enoughSuccesses have been told since the last bad news, or for troubleMemory.
	enoughSuccesses = 20
	troubleMemory   = 5 * time.Second

	// Each message uses up newsCost of the fleet's time, of which newsCredit can be spent ahead.
	newsCost   = time.Second / limit.NewsPerSecond
	newsCredit = 250 * time.Millisecond
)

// A Circuit is one command's breaker on this instance.
type Circuit interface {
	Evidence() breaker.Evidence
	Borrow(breaker.Borrowed)
}

// A witness tells the fleet of one command's outcomes, and its circuit of the fleet's.
type witness struct {
	circuit     Circuit
	unsubscribe func()
	last        breaker.Evidence
	calls, told meter
	chances     float64 // polls that found an outcome to tell

	others  figures
	failing map[string]time.Time // the instances whose latest news was a failure; the census is slower

	troubled  time.Time // the last bad news, from anyone
	successes int64     // since then
	spent     time.Time // the budget for news is used up to here
}

func (w *witness) report(f *figures, now time.Time) {
	f.Sharing, f.Calls, f.News = 1, w.calls.read(float64(w.last.Asked), now), w.told.read(w.chances, now)
	if w.last.Failing {
		f.Failing = 1
	}
}

// poll returns any news to publish. A busy fleet is sampled, by luck from 0 to 1, and whatever the outcomes.
func (w *witness) poll(now time.Time, luck float64) (_ news, tell bool) {
	before := w.last
	w.last = w.circuit.Evidence()
	n := news{
		Passed: w.last.Passed - before.Passed, Failed: w.last.Failed - before.Failed, Slow: w.last.Slow - before.Slow,
		Credit:  (w.last.Credit - before.Credit) * max(w.others.News/limit.NewsPerSecond, 1), // also for those that are not told
		Failing: w.last.Failing,
	}
	if n.Passed+n.Failed == 0 {
		return n, false
	}
	w.chances++
	wanted := n.Failed > 0 || n.Failing || before.Failing || w.last.Wanted ||
		w.successes < enoughSuccesses && now.Sub(w.troubled) < troubleMemory
	if !wanted || w.others.Sharing == 0 || luck*w.others.News > limit.NewsPerSecond || w.spent.Sub(now) > newsCredit {
		return n, false
	}
	w.count(n, now)
	return n, true
}

// count keeps track of the news that the whole fleet hears.
func (w *witness) count(n news, now time.Time) {
	if w.spent.Before(now) {
		w.spent = now
	}
	w.spent = w.spent.Add(newsCost)
	if w.successes += n.Passed; n.Failed+n.Slow > 0 {
		w.troubled, w.successes = now, 0
	}
}

func (w *witness) hear(m message, now time.Time) {
	if delete(w.failing, m.From); m.News.Failing && len(w.failing) < w.others.Sharing {
		w.failing[m.From] = now
	}
	w.count(m.News, now)
	w.lend(m.News)
}

// refresh takes the latest census.
func (w *witness) refresh(others figures, now time.Time) {
	w.others = others
	maps.DeleteFunc(w.failing, func(_ string, heard time.Time) bool { return now.Sub(heard) >= expiry })
	w.lend(news{})
}

func (w *witness) lend(n news) {
	w.circuit.Borrow(breaker.Borrowed{
		Outcomes: breaker.Outcomes{Passed: n.Passed, Failed: n.Failed, Slow: n.Slow, Credit: n.Credit},
		Hosts:    w.others.Sharing + 1, Failing: min(max(w.others.Failing, len(w.failing)), w.others.Sharing), Rate: w.others.Calls + w.calls.rate,
	})
}
