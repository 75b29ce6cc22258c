package openwire

// Response says that the command numbered Correlation succeeded.
type Response struct {
	Header
	Correlation int32
}

func (*Response) wireType() byte { return typeResponse }

func (v *Response) fields(c *coder) {
	c.header(&v.Header)
	c.int32(&v.Correlation)
}

// ExceptionResponse says that a command failed.
type ExceptionResponse struct {
	Response
	Exception *Exception
}

func (*ExceptionResponse) wireType() byte { return typeExceptionResponse }

func (v *ExceptionResponse) fields(c *coder) {
	v.Response.fields(c)
	c.exception(&v.Exception)
}

// IntegerResponse carries the vote of a prepared transaction.
type IntegerResponse struct {
	Response
	Result int32
}

func (*IntegerResponse) wireType() byte { return typeIntegerResponse }

func (v *IntegerResponse) fields(c *coder) {
	v.Response.fields(c)
	c.int32(&v.Result)
}

// DataArrayResponse lists the prepared XA transactions.
type DataArrayResponse struct {
	Response
	Transactions []Object
}

func (*DataArrayResponse) wireType() byte { return typeDataArrayResponse }

func (v *DataArrayResponse) fields(c *coder) {
	v.Response.fields(c)
	if !c.reading && len(v.Transactions) == 0 {
		c.flag(true) // the Java client cannot take null here
		c.short(0)
		return
	}
	list(c, &v.Transactions, func(c *coder, o *Object) { c.object(o, nested, KindLocalTx, KindXATx) })
}

// Exception is a Java exception by name. Stack traces and causes are dropped.
type Exception struct {
	Class   string
	Message string
}

// Error gives the form of Java's Throwable.toString.
func (e *Exception) Error() string {
	switch {
	case e == nil:
		return "an unnamed exception"
	case e.Message == "":
		return e.Class
	}
	return e.Class + ": " + e.Message
}

func (c *coder) exception(v **Exception) {
	if !c.flag(*v != nil) {
		return
	}
	if c.reading {
		*v = new(Exception)
	}
	c.string(&(*v).Class)
	c.string(&(*v).Message)
	for c.StackTraces {
		for frames := c.short(0); frames > 0 && c.err == nil; frames-- {
			c.skipString() // class
			c.skipString() // method
			c.skipString() // file
			c.take(4)      // line
		}
		if !c.flag(false) { // a cause
			return
		}
		c.skipString()
		c.skipString()
	}
}
