from django import forms
from django.contrib.auth.models import User

from demo_shop.cart import MAX_QUANTITY
from demo_shop.models import Product


class QuantityForm(forms.Form):
    quantity = forms.IntegerField(min_value=0, max_value=MAX_QUANTITY)


class CompanionsForm(forms.Form):
    companions = forms.ModelMultipleChoiceField(
        Product.objects.filter(is_active=True), required=False
    )


class SwitchForm(forms.Form):
    """An empty choice means shopping as a visitor."""

    customer = forms.ModelChoiceField(
        User.objects.filter(is_active=True, is_staff=False, is_superuser=False), required=False
    )
