package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
)

func TestProductsAreServedWhilePaymentsAreDown(t *testing.T) {
	eng, payments := seawall.New(nil), startPayments()
	defer eng.Close()
	defer payments.Close()
	eng.MustDefine("payments", seawall.Config{InjectErrors: 100})
	shop, err := newShop(eng, payments.URL)
	require.NoError(t, err)
	status := func(method, path string) int {
		w := httptest.NewRecorder()
		shop.ServeHTTP(w, httptest.NewRequest(method, path, nil))
		return w.Code
	}

	for range 30 {
		assert.Equal(t, http.StatusServiceUnavailable, status("POST", "/checkout"))
		assert.Equal(t, http.StatusOK, status("GET", "/products/7"))
	}
	assert.Equal(t, breaker.Closed, eng.Command("database").State())
	assert.NotZero(t, eng.Command("payments").Snapshot().Total.Lost())
}
