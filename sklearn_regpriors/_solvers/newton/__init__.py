"""Any smooth loss with a penalty, by proximal Newton steps."""
