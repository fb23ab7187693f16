package fleet

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/internal/limit"
)

func scanAll(body io.Reader) []string { return scanRest(newEventScanner(body, make(largeFeeds, 1))) }

func scanRest(s *eventScanner) (found []string) {
	for s.scan() {
		if s.found == foundEvent {
			found = append(found, string(s.kind)+"="+string(s.data))
		} else {
			found = append(found, map[finding]string{foundPing: "ping", foundJunk: "junk", foundOversized: "oversized"}[s.found])
		}
	}
	return found
}

func TestEventsAreReadWithAnyLineEndingAndInAnyPieces(t *testing.T) {
	const text = "\uFEFF: hi\nping: \n\nevent: a\nid: 1\ndata: 1\n: hi\ndata:  2\n\nevent: empty\n\nwhat\ndata:3\n\ndata: cut"
	want := []string{"ping", "ping", "ping", "a=1\n 2", "junk", "=3"}
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		text := strings.ReplaceAll(text, "\n", ending)
		assert.Equal(t, want, scanAll(strings.NewReader(text)))
		assert.Equal(t, want, scanAll(iotest.OneByteReader(strings.NewReader(text))))
	}
}

func TestNoPartOfAnOversizedEventIsTakenForAnother(t *testing.T) {
	const size = limit.FleetRecordBytes
	for _, data := range []string{
		strings.Repeat("x", size-len("data:")), strings.Repeat("x", 3*size), strings.Repeat("x\ndata:", size),
	} {
		assert.Equal(t, []string{"oversized", "=next"}, scanAll(strings.NewReader("data:"+data+"\ndata: rest\n\ndata: next\n\n")))
	}
}

func TestOnlySoManyFeedsMayHoldLargeEvents(t *testing.T) {
	large, data := make(largeFeeds, 1), strings.Repeat("x", 2*limit.FleetSmallRecordBytes)
	open := func() *eventScanner {
		return newEventScanner(strings.NewReader("data:"+data+"\n\ndata: small\n\n"), large)
	}
	first := open()
	assert.Equal(t, []string{"=" + data, "=small"}, scanRest(first))
	assert.Equal(t, []string{"oversized", "=small"}, scanRest(open()))
	first.close()
	assert.Equal(t, []string{"=" + data, "=small"}, scanRest(open()))
}
