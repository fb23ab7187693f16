package seawall

// SharedBulkheads is how many the engine remembers.
func (e *Engine) SharedBulkheads() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.bulkheads)
}
