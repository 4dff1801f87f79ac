package transform_test

import (
	"testing"

	"spillway/internal/format/json"
	"spillway/internal/transform"
)

func BenchmarkOneJQStep(b *testing.B) {
	const order = `{"id":1234567,"customer":"customer-48213","email":"customer-48213@example.com","status":"shipped","price":149.95,"qty":3,` +
		`"currency":"EUR","created_at":"2026-03-01T12:34:56.789Z","paid":true,"coupon":null,"sku":"SKU-0048213","channel":"web",` +
		`"address":{"street":"48 Long Street","city":"Amsterdam","zip":"1011 AB","country":"NL"},"tags":["gift","express","repeat"],` +
		`"session":"6f1c2a9e-3b7d-4e55-9a10-c4d2e8f7b6a3","note":"Please leave the parcel with the neighbours if nobody is at home."}`
	chain, err := transform.New([]transform.Step{program(`.total = .price * .qty`)}, "")
	if err != nil {
		b.Fatal(err)
	}
	m, _ := new(json.Decoder).JSON([]byte(order))
	runner := chain.NewRunner(0, 0)
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := runner.Apply(b.Context(), m, &origin, transform.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
