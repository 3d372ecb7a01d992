// Package otlp reads the requests of OTLP/HTTP, as protobuf or JSON, and keeps only what is on its list of
// attributes. It has its own small decoder, since the generated types would add to the start of every command.
package otlp

import (
	"bytes"
	"math"
	"strconv"
)

// The messages, with only the fields that are read. A pb tag is the field's number.

type request struct {
	Logs    []resource `json:"resourceLogs"`
	Metrics []resource `json:"resourceMetrics"`
	Spans   []resource `json:"resourceSpans"`
}

type attributed struct {
	Attributes []keyValue `json:"attributes" pb:"1"`
}

type resource struct {
	Resource attributed     `json:"resource"`
	Logs     []scopeLogs    `json:"scopeLogs"`
	Metrics  []scopeMetrics `json:"scopeMetrics"`
	Spans    []scopeSpans   `json:"scopeSpans"`
}

// export is any of the three requests in protobuf, where they differ only in what a scope holds.
type export[Scope any] struct {
	Resources []struct {
		Resource attributed `pb:"1"`
		Scopes   []Scope    `pb:"2"`
	} `pb:"1"`
}

type scopeLogs struct {
	Records []logRecord `json:"logRecords" pb:"2"`
}

type logRecord struct {
	Time       nanos      `json:"timeUnixNano" pb:"1"`
	Observed   nanos      `json:"observedTimeUnixNano" pb:"11"`
	Body       anyValue   `json:"body" pb:"5"`
	Attributes []keyValue `json:"attributes" pb:"6"`
	Event      string     `json:"eventName" pb:"12"`
}

type scopeMetrics struct {
	Metrics []metric `json:"metrics" pb:"2"`
}

type metric struct {
	Name      string `json:"name" pb:"1"`
	Sum       sum    `json:"sum" pb:"7"`
	Histogram struct {
		Points      []histogramPoint `json:"dataPoints" pb:"1"`
		Temporality temporality      `json:"aggregationTemporality" pb:"2"`
	} `json:"histogram" pb:"9"`
}

type sum struct {
	Points      []numberPoint `json:"dataPoints" pb:"1"`
	Temporality temporality   `json:"aggregationTemporality" pb:"2"`
}

type numberPoint struct {
	Attributes []keyValue `json:"attributes" pb:"7"`
	Start      nanos      `json:"startTimeUnixNano" pb:"2"`
	Time       nanos      `json:"timeUnixNano" pb:"3"`
	Double     double     `json:"asDouble" pb:"4"`
	Int        nanos      `json:"asInt" pb:"6"`
}

type histogramPoint struct {
	Attributes []keyValue `json:"attributes" pb:"9"`
	Start      nanos      `json:"startTimeUnixNano" pb:"2"`
	Time       nanos      `json:"timeUnixNano" pb:"3"`
	Sum        double     `json:"sum" pb:"5"`
}

type scopeSpans struct {
	Spans []span `json:"spans" pb:"2"`
}

type span struct {
	Name       string     `json:"name" pb:"5"`
	Start      nanos      `json:"startTimeUnixNano" pb:"7"`
	End        nanos      `json:"endTimeUnixNano" pb:"8"`
	Attributes []keyValue `json:"attributes" pb:"9"`
}

type keyValue struct {
	Key   string   `json:"key" pb:"1"`
	Value anyValue `json:"value" pb:"2"`
}

// anyValue leaves out lists and maps, so nothing nests without bound.
type anyValue struct {
	String string  `json:"stringValue" pb:"1"`
	Int    integer `json:"intValue" pb:"3"`
	Double double  `json:"doubleValue" pb:"4"`
}

// text spells a value in the same way whatever its type, and is empty for 0.
func (v anyValue) text() string {
	if v.Int != 0 {
		return strconv.FormatInt(int64(v.Int), 10)
	} else if v.Double != 0 {
		return strconv.FormatFloat(float64(v.Double), 'f', -1, 64)
	}
	return v.String
}

// In JSON each of these may be a number or a string. In protobuf, nanos and double are fixed64, and the others varints.
type (
	nanos       int64
	integer     int64
	double      float64
	temporality int64
)

const cumulative temporality = 2

func (d *double) UnmarshalJSON(text []byte) (err error) {
	if string(text) != "null" {
		*(*float64)(d), err = strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	}
	return err
}

func (n *integer) UnmarshalJSON(text []byte) error {
	whole, err := strconv.ParseInt(string(bytes.Trim(text, `"`)), 10, 64)
	if *n = integer(whole); err != nil {
		var d double
		err = d.UnmarshalJSON(text)
		*n = integer(min(max(float64(d), -math.MaxInt64/2), math.MaxInt64/2))
	}
	return err
}

func (n *nanos) UnmarshalJSON(text []byte) error { return (*integer)(n).UnmarshalJSON(text) }

func (t *temporality) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"AGGREGATION_`)) { // which the specification forbids, and some send
		if bytes.Contains(text, []byte("CUMULATIVE")) {
			*t = cumulative
		}
		return nil
	}
	return (*integer)(t).UnmarshalJSON(text)
}
