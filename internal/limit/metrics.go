package limit

// Scrapes is how many requests for /metrics are served at once. More get 503.
const Scrapes = 32
