package health

import (
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/stream"
)

// Offered is the number of calls to weigh a period's lost calls against, given its counts, how many of its
// outcomes were the ends of streams, and how many streams are open.
//
// A stream has no outcome until it ends, so where streams are long, the calls that ended are mostly
// those that were lost. The calls that began are then the better measure. Streams that break are also
// weighed against all that stay open.
func Offered(counts bucket.Counts, streamsEnded uint64, streams int) uint64 {
	ended := counts.Calls()
	offered := max(ended, ended-min(streamsEnded, ended)+counts.Of(stream.Began))
	if broken := counts.Of(stream.Broken); 2*broken > counts.Lost() {
		return max(offered, uint64(streams))
	}
	return offered
}
