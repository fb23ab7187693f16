package bulkhead

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestNewcomerCannotTakeASlotThatIsOnItsWayToAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Bulkhead
		b.Resize(1, 1)
		b.Try()
		go b.Wait(t.Context()) //nolint:errcheck // it only has to wait
		synctest.Wait()
		b.held.Add(-1) // the first half of Release
		assert.Zero(t, b.Try())
	})
}
