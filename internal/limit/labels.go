package limit

const (
	// OperationLabels is how many labels of an operation count. Calls that differ only in later ones share a fate.
	OperationLabels = 8
	// LabelBytes is how much of one label, or of a tenant, is shown.
	LabelBytes = 120
	// PartsShown is how many of the parts that are cut off a status or a transition names.
	PartsShown = 8
)

// Parts is how many operations, tenants and groups of them a command remembers while it has errors. It
// forgets those that were called least lately.
const Parts = 4096
