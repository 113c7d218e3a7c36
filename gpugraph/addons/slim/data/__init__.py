"""The data package of slim: from files of records, through queues, to named tensors."""
