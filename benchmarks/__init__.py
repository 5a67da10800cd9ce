"""whyso beside its peers, in one run: make bench [ONLY="shap lime"]"""
