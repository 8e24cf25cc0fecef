"""TSRN, TBSRN, TATT and LEMMA, which share one network skeleton."""
