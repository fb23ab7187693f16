package rx

import (
	"context"
	"fmt"

	"github.com/reactivex/rxgo/v2"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// Drive counts each item of outcomes in the command, which moves its circuit as calls would: see
// [seawall.Command.Record]. An item is a [stream.Kind], a [stream.Record] or a [stream.Event].
//
// It returns nil when the observable completes. Otherwise it returns the observable's error, ctx's
// error, or an error for an item of another type.
func Drive(ctx context.Context, cmd *seawall.Command, outcomes rxgo.Observable) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	items := outcomes.Observe(rxgo.WithContext(ctx))
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case item, ok := <-items:
			if !ok {
				return ctx.Err()
			}
			if err := record(cmd, item); err != nil {
				return err
			}
		}
	}
}

func record(cmd *seawall.Command, item rxgo.Item) error {
	if item.Error() {
		return item.E
	}
	switch v := item.V.(type) {
	case stream.Kind:
		cmd.Record(stream.Record{Kind: v})
	case stream.Record:
		cmd.Record(v)
	case stream.Event:
		cmd.Record(v.Record)
	default:
		return fmt.Errorf("rx: %s: an outcome must be a stream.Kind, Record or Event, not %T", cmd.Name(), v)
	}
	return nil
}
