package seawallredis

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// forever is the block time of a command that waits until it has an answer.
const forever = time.Duration(math.MaxInt64)

// isHandshake reports whether go-redis sends the command to set up a connection. Outside a call, that connection
// is a subscription's, and refusing it would lose messages.
func isHandshake(name string) bool {
	return name == "hello" || name == "auth" || name == "select" || name == "client" || name == "readonly"
}

func allHandshake(cmds []redis.Cmder) bool {
	return !slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return !isHandshake(cmd.Name()) })
}

func endsTransaction(name string) bool {
	return name == "unwatch" || name == "discard" || name == "exec"
}

func pipelineName(cmds []redis.Cmder) string {
	if cmds[0].Name() == "multi" {
		return "multi"
	}
	return "pipeline"
}

// blockTime returns how long a command asks the server to wait for data, or 0.
func blockTime(name string, args []any) time.Duration {
	switch name {
	case "blpop", "brpop", "brpoplpush", "blmove", "bzpopmin", "bzpopmax":
		return parseBlock(args, len(args)-1, time.Second)
	case "blmpop", "bzmpop":
		return parseBlock(args, 1, time.Second)
	case "wait", "waitaof":
		return parseBlock(args, len(args)-1, time.Millisecond)
	case "migrate":
		return parseBlock(args, 5, time.Millisecond)
	case "monitor":
		return forever
	case "xread", "xreadgroup", "ts.read":
		first := 1
		if name == "xreadgroup" {
			first = 4 // after the names of the group and the consumer
		}
		for i := first; i < len(args) && !isWord(args[i], "streams"); i++ {
			if isWord(args[i], "block") {
				return parseBlock(args, i+1, time.Millisecond)
			}
		}
	}
	return 0
}

func pipelineBlockTime(cmds []redis.Cmder) (total time.Duration) {
	if pipelineName(cmds) == "multi" {
		return 0 // nothing blocks in a transaction
	}
	for _, cmd := range cmds {
		block := blockTime(cmd.Name(), cmd.Args())
		if block >= forever/2-total {
			return forever
		}
		total += block
	}
	return total
}

func parseBlock(args []any, index int, unit time.Duration) time.Duration {
	if index >= len(args) {
		return 0
	}
	n, _ := strconv.ParseFloat(fmt.Sprint(args[index]), 64)
	if block := n * float64(unit); block >= 1 && block < float64(forever/2) {
		return time.Duration(block)
	}
	return forever
}

func isWord(arg any, word string) bool {
	text, _ := arg.(string)
	return strings.EqualFold(text, word)
}
