"""whyso beside its peers, in one run: make bench [ONLY="breadth breadth-more" [WHYSO_METHODS="shap lrp"]]"""
